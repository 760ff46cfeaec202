//! The layers of BERT.

use rten_simd::SimdUnaryOp;
use rten_vecmath::Gelu;

use crate::attention::{Attention, HEAD_STEP};
use crate::linear::{Linear, Rounded, sum_of};
use crate::weights::Weights;
use crate::{Bert, Shape};

/// About as many as keep a product's input in the second-level cache.
const TOKENS_A_PASS: usize = 120;

struct Norm {
    gain: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl Norm {
    fn load(weights: &Weights, part: &str, shape: Shape) -> Option<Self> {
        let named = |name| weights.named(&format!("{part}.LayerNorm.{name}")).filter(|it| it.len() == shape.width);
        Some(Self { gain: named("weight")?, bias: named("bias")?, epsilon: shape.epsilon })
    }

    /// Adds `change` to `states`, and normalises each row.
    #[target_feature(enable = "avx2,fma")]
    fn apply(&self, states: &mut [f32], change: &[f32]) {
        let width = self.gain.len();
        for (row, change) in states.chunks_exact_mut(width).zip(change.chunks_exact(width)) {
            row.iter_mut().zip(change).for_each(|(value, change)| *value += change);
            let mean = sum_of(row, |value| value) / width as f32;
            let scale = (sum_of(row, |value| (value - mean).powi(2)) / width as f32 + self.epsilon).sqrt().recip();
            for ((value, gain), bias) in row.iter_mut().zip(&self.gain).zip(&self.bias) {
                *value = ((*value - mean) * scale).mul_add(*gain, *bias);
            }
        }
    }
}

struct Layer {
    /// Queries, keys and values.
    projections: [Linear; 3],
    merge: Linear,
    attention_norm: Norm,
    widen: Linear,
    narrow: Linear,
    output_norm: Norm,
}

impl Layer {
    #[target_feature(enable = "avx2,fma")]
    fn load(weights: &Weights, number: usize, shape: Shape) -> Option<Self> {
        let linear = |part: &str, inputs: usize| {
            let bias = format!("encoder.layer.{number}.{part}.bias");
            Linear::new(&weights.matrix_before(&bias)?, weights.named(&bias)?, inputs)
        };
        let to_width = |part: &str, inputs: usize| linear(part, inputs).filter(|it| it.outputs() == shape.width);
        let square = |part: &str| to_width(&format!("attention.{part}"), shape.width);
        let norm = |part: &str| Norm::load(weights, &format!("encoder.layer.{number}.{part}"), shape);
        let widen = linear("intermediate.dense", shape.width)?;
        Some(Self {
            projections: [square("self.query")?, square("self.key")?, square("self.value")?],
            merge: square("output.dense")?,
            attention_norm: norm("attention.output")?,
            narrow: to_width("output.dense", widen.outputs())?,
            widen,
            output_norm: norm("output")?,
        })
    }
}

#[derive(Default)]
struct Scratch {
    rounded: Rounded,
    projected: [Vec<f32>; 3],
    attention: Attention,
    wide: Vec<f32>,
    change: Vec<f32>,
}

/// One exists only where the processor has AVX2 and FMA.
pub(crate) struct Encoder {
    shape: Shape,
    words: Vec<f32>,
    /// With the vector of the first token type added.
    positions: Vec<f32>,
    norm: Norm,
    layers: Vec<Layer>,
}

impl Encoder {
    #[target_feature(enable = "avx2,fma")]
    pub fn load(weights: &Weights, shape: Shape) -> Option<Self> {
        let fits = shape.width > 0 && shape.width.is_multiple_of(shape.heads * HEAD_STEP);
        // Any further matrix would belong to something that is not computed here.
        (fits && weights.matrices() == 6 * shape.layers).then_some(())?;
        let table = |name: &str| weights.named(&format!("embeddings.{name}_embeddings.weight"));
        let (mut positions, types) = (table("position")?, table("token_type")?);
        positions.iter_mut().zip(types.get(..shape.width)?.iter().cycle()).for_each(|(sum, value)| *sum += value);
        let layers = (0..shape.layers).map(|number| Layer::load(weights, number, shape)).collect::<Option<_>>()?;
        Some(Self { shape, words: table("word")?, positions, norm: Norm::load(weights, "embeddings", shape)?, layers })
    }

    #[target_feature(enable = "avx2,fma")]
    fn pass(&self, texts: &[&[u32]], scratch: &mut Scratch) -> Option<Vec<f32>> {
        let (Shape { width, heads, .. }, Scratch { rounded, projected, attention, wide, change }) =
            (self.shape, scratch);
        let mut states = Vec::new();
        change.clear();
        for text in texts {
            change.extend(self.positions.get(..text.len() * width)?);
            for &token in *text {
                states.extend(self.words.chunks_exact(width).nth(token as usize)?);
            }
        }
        self.norm.apply(&mut states, change);
        for layer in &self.layers {
            rounded.set(&states, width);
            layer.projections.iter().zip(&mut *projected).for_each(|(linear, output)| linear.apply(rounded, output));
            let mut end = 0;
            for text in texts {
                let own = end..end + text.len() * width;
                end = own.end;
                attention.apply(projected.each_ref().map(|all| &all[own.clone()]), width, heads, &mut change[own]);
            }
            rounded.set(change, width);
            layer.merge.apply(rounded, change);
            layer.attention_norm.apply(&mut states, change);

            rounded.set(&states, width);
            layer.widen.apply(rounded, wide);
            Gelu {}.map_mut(wide);
            rounded.set(wide, layer.widen.outputs());
            layer.narrow.apply(rounded, change);
            layer.output_norm.apply(&mut states, change);
        }
        Some(states)
    }
}

impl Bert for Encoder {
    fn states(&self, mut texts: &[&[u32]]) -> Option<Vec<f32>> {
        let (mut states, mut scratch) = (Vec::new(), Scratch::default());
        while !texts.is_empty() {
            let mut tokens = 0;
            let has_room = |text: &&&[u32]| {
                tokens += text.len();
                tokens <= TOKENS_A_PASS
            };
            let pass = texts.split_off(..texts.iter().take_while(has_room).count().max(1))?;
            // SAFETY: `load` needs these features too, and nothing else makes an encoder.
            states.extend(unsafe { self.pass(pass, &mut scratch) }?);
        }
        Some(states)
    }
}

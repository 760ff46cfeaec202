//! The layers of BERT.

use rten_simd::SimdUnaryOp;
use rten_vecmath::Gelu;

use crate::attention::{Attention, HEAD_STEP};
use crate::interface::{Bert, Shape};
use crate::linear::{Linear, Quantized, sum_of};
use crate::weights::Weights;

/// About as many tokens as keep a product's input in the second-level cache.
const TOKENS_A_PASS: usize = 120;

struct LayerNorm {
    gain: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl LayerNorm {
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
    attention_output: Linear,
    attention_norm: LayerNorm,
    intermediate: Linear,
    output: Linear,
    output_norm: LayerNorm,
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
        let norm = |part: &str| LayerNorm::load(weights, &format!("encoder.layer.{number}.{part}"), shape);
        let intermediate = linear("intermediate.dense", shape.width)?;
        Some(Self {
            projections: [square("self.query")?, square("self.key")?, square("self.value")?],
            attention_output: square("output.dense")?,
            attention_norm: norm("attention.output")?,
            output: to_width("output.dense", intermediate.outputs())?,
            intermediate,
            output_norm: norm("output")?,
        })
    }
}

#[derive(Default)]
struct Scratch {
    quantized: Quantized,
    projected: [Vec<f32>; 3],
    attention: Attention,
    wide: Vec<f32>,
    change: Vec<f32>,
}

/// A value of this type exists only where the processor has AVX2 and FMA.
pub(crate) struct Int16Bert {
    shape: Shape,
    words: Vec<f32>,
    /// Position embeddings, each with the embedding of the first token type added.
    positions: Vec<f32>,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

impl Int16Bert {
    #[target_feature(enable = "avx2,fma")]
    pub fn load(weights: &Weights, shape: Shape) -> Option<Self> {
        let fits = shape.width > 0 && shape.width.is_multiple_of(shape.heads * HEAD_STEP);
        // Any further matrix would belong to something that is not computed here.
        (fits && weights.matrices() == 6 * shape.layers).then_some(())?;
        let table = |name: &str| weights.named(&format!("embeddings.{name}_embeddings.weight"));
        let mut positions = table("position")?;
        let types = table("token_type")?;
        positions.iter_mut().zip(types.get(..shape.width)?.iter().cycle()).for_each(|(sum, value)| *sum += value);
        let layers = (0..shape.layers).map(|number| Layer::load(weights, number, shape)).collect::<Option<_>>()?;
        Some(Self {
            shape,
            words: table("word")?,
            positions,
            norm: LayerNorm::load(weights, "embeddings", shape)?,
            layers,
        })
    }

    #[target_feature(enable = "avx2,fma")]
    fn pass(&self, texts: &[&[u32]], scratch: &mut Scratch) -> Option<Vec<f32>> {
        let Shape { width, heads, .. } = self.shape;
        let Scratch { quantized, projected, attention, wide, change } = scratch;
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
            quantized.set(&states, width);
            layer.projections.iter().zip(&mut *projected).for_each(|(linear, output)| linear.apply(quantized, output));
            let mut end = 0;
            for text in texts {
                let own = end..end + text.len() * width;
                end = own.end;
                attention.apply(projected.each_ref().map(|all| &all[own.clone()]), width, heads, &mut change[own]);
            }
            quantized.set(change, width);
            layer.attention_output.apply(quantized, change);
            layer.attention_norm.apply(&mut states, change);

            quantized.set(&states, width);
            layer.intermediate.apply(quantized, wide);
            Gelu {}.map_mut(wide);
            quantized.set(wide, layer.intermediate.outputs());
            layer.output.apply(quantized, change);
            layer.output_norm.apply(&mut states, change);
        }
        Some(states)
    }
}

impl Bert for Int16Bert {
    fn states(&self, mut texts: &[&[u32]]) -> Option<Vec<f32>> {
        let mut states = Vec::new();
        let mut scratch = Scratch::default();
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

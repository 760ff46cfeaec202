//! The small networks that put the best items of a list in order.

use serde::{Deserialize, Serialize};

use crate::simd::with_lanes;

/// How many of the best new items are put in order, and how many of a user's own.
pub const NEW_POOL: usize = 64;
pub const OWN_POOL: usize = 128;
pub const INPUTS: usize = 48;
pub const HIDDEN: usize = 32;

/// What is known of a user and an item. The last ones differ between new items and their own.
pub type Features = [f32; INPUTS];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ranker {
    /// For items that are new to the user. With none, they stay in the order of their signals.
    pub new: Option<Network>,
    /// For the user's own items, on the same scale.
    pub own: Option<Network>,
}

impl Ranker {
    /// The logits of a pool of new items, which is in the order of its signals.
    pub fn of_new(&self, pool: &[Features]) -> Vec<f32> {
        let by_place = || (0..pool.len()).map(|place| -0.7 * (place as f32 + 1.0).ln()).collect();
        self.new.as_ref().map_or_else(by_place, |network| network.logits(pool))
    }
}

/// `logit = skip · x + outer · relu(inner · x + biases)`, where `x = compressed(feature · gain) · scale - shift`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Network(Box<Parameters>);

#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Parameters {
    pub inputs: Inputs,
    pub layers: Layers,
}

#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Inputs {
    pub gains: Features,
    pub scales: Features,
    pub shifts: Features,
}

#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Layers {
    pub inner: [[f32; HIDDEN]; INPUTS],
    pub biases: [f32; HIDDEN],
    pub outer: [f32; HIDDEN],
    pub skip: Features,
    pub offset: f32,
}

/// About `log2(1 + |value|)` with the value's sign, read off its bits. It keeps heavy tails from taking over.
#[inline(always)]
pub fn compressed(value: f32) -> f32 {
    (((1.0 + value.abs()).to_bits() - 1f32.to_bits()) as i32 as f32 / (1 << 23) as f32).copysign(value)
}

impl Inputs {
    #[inline(always)]
    pub fn of(&self, features: &Features) -> Features {
        std::array::from_fn(|at| compressed(features[at] * self.gains[at]) * self.scales[at] - self.shifts[at])
    }
}

impl Layers {
    /// The logit, and the hidden units.
    #[inline(always)]
    pub fn forward(&self, inputs: &Features) -> (f32, [f32; HIDDEN]) {
        let mut hidden = self.biases;
        for (input, weights) in inputs.iter().zip(&self.inner) {
            hidden = std::array::from_fn(|unit| hidden[unit] + input * weights[unit]);
        }
        let hidden = hidden.map(|unit| unit.max(0.0));
        (self.offset + dot(&hidden, &self.outer) + dot(inputs, &self.skip), hidden)
    }

    /// Adds to `gradient` that of a loss whose slope in the logit of `inputs` is `slope`.
    #[inline(always)]
    fn backward(&self, inputs: &Features, hidden: &[f32; HIDDEN], slope: f32, gradient: &mut Self) {
        let slopes: [f32; HIDDEN] =
            std::array::from_fn(|unit| if hidden[unit] > 0.0 { slope * self.outer[unit] } else { 0.0 });
        for (input, sums) in inputs.iter().zip(&mut gradient.inner) {
            *sums = std::array::from_fn(|unit| sums[unit] + input * slopes[unit]);
        }
        gradient.biases = std::array::from_fn(|unit| gradient.biases[unit] + slopes[unit]);
        gradient.outer = std::array::from_fn(|unit| gradient.outer[unit] + slope * hidden[unit]);
        gradient.skip = std::array::from_fn(|at| gradient.skip[at] + slope * inputs[at]);
        gradient.offset += slope;
    }

    /// Adds the gradient of one list's loss. `slopes` turns its logits into the loss's slopes in them.
    pub fn add_gradient(&self, list: &[Features], slopes: impl FnOnce(&mut [f32]), gradient: &mut Self) {
        let mut logits = vec![0.0; list.len()];
        let mut hidden = vec![[0.0; HIDDEN]; list.len()];
        with_lanes!(|_lanes| for at in 0..list.len() {
            (logits[at], hidden[at]) = self.forward(&list[at]);
        });
        slopes(&mut logits);
        with_lanes!(|_lanes| for at in 0..list.len() {
            self.backward(&list[at], &hidden[at], logits[at], gradient);
        });
    }
}

#[inline(always)]
fn dot<const N: usize>(a: &[f32; N], b: &[f32; N]) -> f32 {
    let mut sums = [0.0; 8];
    for (a, b) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum()
}

impl Network {
    pub fn new(parameters: Parameters) -> Self {
        Self(Box::new(parameters))
    }

    pub fn logits(&self, pool: &[Features]) -> Vec<f32> {
        let Parameters { inputs, layers } = &*self.0;
        let mut logits = vec![0.0; pool.len()];
        with_lanes!(|_lanes| for (logit, features) in logits.iter_mut().zip(pool) {
            *logit = layers.forward(&inputs.of(features)).0;
        });
        logits
    }
}

/// One line of numbers, so that a manifest stays readable.
impl From<Network> for String {
    fn from(network: Network) -> Self {
        let numbers: &[f32] = bytemuck::cast_slice(std::slice::from_ref(&*network.0));
        Vec::from_iter(numbers.iter().map(f32::to_string)).join(" ")
    }
}

impl TryFrom<String> for Network {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let number = |word: &str| word.parse().ok().filter(|number: &f32| number.abs() < 1e12);
        let numbers: Vec<f32> = text.split(' ').map(number).collect::<Option<_>>().unwrap_or_default();
        let parameters = bytemuck::try_from_bytes(bytemuck::cast_slice(&numbers));
        parameters.map(|&parameters| Self::new(parameters)).map_err(|_| "the ranker is damaged")
    }
}

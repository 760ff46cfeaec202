//! The loss of a list, and the optimiser that lowers it.

/// Turns `logits` into the slopes of the cross-entropy between their softmax and the wanted items. `rivals` are further
/// items, each with a fixed logit and whether it is wanted. A list weighs the root of its number of wanted items.
pub(super) fn to_slopes(logits: &mut [f32], is_wanted: &[bool], rivals: &[(f32, bool)]) {
    let rival_logits = || rivals.iter().map(|rival| rival.0);
    let largest = logits.iter().copied().chain(rival_logits()).fold(f32::MIN, f32::max);
    logits.iter_mut().for_each(|logit| *logit = (*logit - largest).max(-30.0).exp());
    let sum = logits.iter().sum::<f32>() + rival_logits().map(|logit| (logit - largest).max(-30.0).exp()).sum::<f32>();
    let wanted =
        is_wanted.iter().copied().chain(rivals.iter().map(|rival| rival.1)).filter(|&it| it).count().max(1) as f32;
    for (slope, &is_wanted) in logits.iter_mut().zip(is_wanted) {
        *slope = wanted.sqrt() * (*slope / sum - f32::from(is_wanted) / wanted);
    }
}

/// Kingma and Ba, arXiv 1412.6980.
pub(super) struct Adam {
    means: Vec<f32>,
    squares: Vec<f32>,
    steps: i32,
}

impl Adam {
    pub fn new(parameters: usize) -> Self {
        Self { means: vec![0.0; parameters], squares: vec![0.0; parameters], steps: 0 }
    }

    pub fn step(&mut self, parameters: &mut [f32], gradient: &[f32], rate: f32) {
        self.steps += 1;
        let rate = rate * (1.0 - 0.99f32.powi(self.steps)).sqrt() / (1.0 - 0.9f32.powi(self.steps));
        for (at, (parameter, &slope)) in parameters.iter_mut().zip(gradient).enumerate() {
            self.means[at] = 0.9 * self.means[at] + 0.1 * slope;
            self.squares[at] = 0.99 * self.squares[at] + 0.01 * slope * slope;
            *parameter -= rate * self.means[at] / (self.squares[at].sqrt() + 1e-6);
        }
    }
}

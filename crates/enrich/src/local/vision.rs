//! Images to vectors, prepared as the model's `preprocessor_config.json` says, or else as for ImageNet.

use std::path::Path;

use image::DynamicImage;
use image::imageops::FilterType;
use rten::NodeId;
use serde_json::Value;

use super::files::Files;
use super::network::{OnnxGraph, failed};
use super::pipeline::Pipeline;
use crate::error::ModelError;
use crate::images::Image;
use crate::spec::{Pooling, Spec};

pub(super) const PREPROCESSOR: &str = "preprocessor_config.json";
const IMAGENET_SIDE: u32 = 224;
const IMAGENET_CROP: f64 = 0.875;
const IMAGENET_MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const IMAGENET_DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];

#[derive(Debug, PartialEq)]
struct Preprocessor {
    /// Height and width.
    size: [u32; 2],
    /// What the image's shorter side is scaled to before its middle is cut out. `None` squeezes it whole.
    shorter_side: Option<f64>,
    filter: FilterType,
    scale: f32,
    mean: [f32; 3],
    deviation: [f32; 3],
}

fn size(value: &Value) -> Option<[u32; 2]> {
    let side =
        |name: &str| value.get(name).or(value.get("shortest_edge")).unwrap_or(value).as_u64().filter(|&it| it > 0);
    Some([side("height")? as u32, side("width")? as u32])
}

impl Preprocessor {
    fn new(config: &Value, fixed: Option<[u32; 2]>) -> Self {
        let resized = size(&config["size"]);
        let cropped = size(&config["crop_size"]).filter(|_| config["do_center_crop"] != false);
        let size = fixed.or(cropped).or(resized).unwrap_or([IMAGENET_SIDE; 2]);
        let side = f64::from(size[0].min(size[1]));
        let shorter_side = match (resized, config["crop_pct"].as_f64()) {
            (_, Some(share)) if share > 0.0 => Some(side / share),
            (None, _) => Some(side / IMAGENET_CROP),
            (Some([height, width]), _) => cropped.map(|_| height.min(width).into()),
        };
        let channels = |name: &str, usual: [f32; 3], neutral: f32| match config["do_normalize"] == false {
            true => [neutral; 3],
            false => serde_json::from_value(config[name].clone()).unwrap_or(usual),
        };
        let scale = config["rescale_factor"].as_f64().unwrap_or(1.0 / 255.0) as f32;
        Self {
            size,
            shorter_side,
            filter: if config["resample"] == 2 { FilterType::Triangle } else { FilterType::CatmullRom },
            scale: if config["do_rescale"] == false { 1.0 } else { scale },
            mean: channels("image_mean", IMAGENET_MEAN, 0.0),
            deviation: channels("image_std", IMAGENET_DEVIATION, 1.0),
        }
    }

    /// The values channel by channel. Cropping comes first, since scaling a long thin image would make it huge.
    fn pixels(&self, mut image: DynamicImage) -> Vec<f32> {
        let [height, width] = self.size;
        if let Some(shorter_side) = self.shorter_side {
            let zoom = f64::from(image.width().min(image.height())) / shorter_side;
            let kept = |side: u32, whole: u32| ((f64::from(side) * zoom).round() as u32).clamp(1, whole);
            let across = kept(width, image.width());
            let down = kept(height, image.height());
            image = image.crop_imm((image.width() - across) / 2, (image.height() - down) / 2, across, down);
        }
        let bytes = image.resize_exact(width, height, self.filter).into_bytes();
        let channel = |at: usize| {
            bytes[at..]
                .iter()
                .step_by(3)
                .map(move |&byte| (f32::from(byte) * self.scale - self.mean[at]) / self.deviation[at])
        };
        (0..3).flat_map(channel).collect()
    }
}

pub(super) struct VisionTower {
    network: OnnxGraph,
    input: NodeId,
    preprocessor: Preprocessor,
    pooling: Pooling,
}

impl VisionTower {
    /// `None` if the graph takes no images.
    pub fn load(graph: &Path, files: &Files, pipeline: &Pipeline, spec: &Spec) -> Result<Option<Self>, String> {
        let outputs: &[&str] = match pipeline.siglip_tokens {
            Some(_) => &["image_embeds", "pooler_output"],
            None => &["image_embeds", "last_hidden_state", "pooler_output"],
        };
        let network = OnnxGraph::load(graph, outputs)?;
        let Some((input, fixed)) = network.image_input() else { return Ok(None) };
        let preprocessor = Preprocessor::new(&files.json(PREPROCESSOR)?, fixed);
        Ok(Some(Self { network, input, preprocessor, pooling: spec.pooling.unwrap_or(Pooling::Cls) }))
    }

    pub fn embed(&self, image: &Image) -> Result<Vec<f32>, ModelError> {
        let [height, width] = self.preprocessor.size.map(|side| side as usize);
        let pixels = image.decoded(|image| self.preprocessor.pixels(image)).map_err(ModelError::Refused)?;
        let pixels = rten::Value::from_shape([1, 3, height, width], pixels).map_err(failed)?;
        Ok(self.network.run(vec![(self.input, pixels)], 1, self.pooling)?.concat())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_family_of_processor_is_understood() {
        let crop = json!({"height": 224, "width": 224});
        for (config, shorter_side) in [
            (json!({"size": 224, "crop_size": 224, "do_center_crop": true}), Some(224.0)),
            (json!({"size": {"shortest_edge": 256}, "crop_size": crop}), Some(256.0)),
            (json!({"size": 224, "crop_pct": 0.5}), Some(448.0)),
            (json!({"size": crop}), None),
            (Value::Null, Some(256.0)),
        ] {
            let preprocessor = Preprocessor::new(&config, None);
            assert_eq!((preprocessor.size, preprocessor.shorter_side), ([224; 2], shorter_side), "{config}");
        }
    }
}

//! What a model's small files say must happen before and after its graph, as sentence-transformers reads them.

use serde_json::Value;

use super::files::Files;
use super::hub::is_plain_name;
use crate::spec::Pooling;

const USUAL_TOKEN_LIMIT: u64 = 512;
const SIGLIP_TOKENS: u64 = 64;
/// Each mode's name in `pooling_mode`, and the ending of its own flag in older files.
const MODES: [(&str, &str, Pooling); 6] = [
    ("cls", "cls_token", Pooling::Cls),
    ("max", "max_tokens", Pooling::Max),
    ("mean", "mean_tokens", Pooling::Mean),
    ("mean_sqrt_len_tokens", "mean_sqrt_len_tokens", Pooling::Mean),
    ("weightedmean", "weightedmean_tokens", Pooling::WeightedMean),
    ("lasttoken", "lasttoken", Pooling::Last),
];

#[derive(Debug, PartialEq)]
pub(super) struct Pipeline {
    /// `None` for several modes side by side, or an unknown one.
    pub pooling: Option<Pooling>,
    /// A module that only the graph itself could run, such as `Dense`.
    pub further_module: Option<String>,
    pub lowercases: bool,
    /// SigLIP has a pooling head of its own, and was trained on texts that are padded to this length.
    pub siglip_tokens: Option<usize>,
}

impl Pipeline {
    pub const PLAIN: Self =
        Self { pooling: Some(Pooling::Mean), further_module: None, lowercases: false, siglip_tokens: None };

    pub fn read(files: &Files) -> Result<Self, String> {
        let modules = files.json("modules.json")?;
        let mut pooling_folder = "1_Pooling";
        let mut further_module = None;
        for module in modules.as_array().into_iter().flatten() {
            let class = module["type"].as_str().and_then(|path| path.rsplit('.').next()).unwrap_or_default();
            match class {
                "Pooling" if let Some(folder) = module["path"].as_str().filter(|it| is_plain_name(it)) => {
                    pooling_folder = folder;
                }
                "Transformer" | "CLIPModel" | "Normalize" | "Dropout" => {}
                _ => further_module = Some(class.into()),
            }
        }
        let config = files.json("config.json")?;
        let is_siglip = config["model_type"].as_str().is_some_and(|name| name.starts_with("siglip"));
        Ok(Self {
            pooling: pooling(&files.json(&format!("{pooling_folder}/config.json"))?),
            further_module,
            lowercases: is_siglip || files.json("sentence_bert_config.json")?["do_lower_case"] == true,
            siglip_tokens: is_siglip.then(|| positions(&config).unwrap_or(SIGLIP_TOKENS) as usize),
        })
    }

    pub fn token_limit(&self, files: &Files) -> Result<usize, String> {
        if let Some(limit) = self.siglip_tokens {
            return Ok(limit);
        }
        if let Some(limit) = files.json("sentence_bert_config.json")?["max_seq_length"].as_u64() {
            return Ok(limit as usize);
        }
        let config = files.json("config.json")?;
        // The default model's export has no sentence_bert_config.json.
        if config["_name_or_path"] == "sentence-transformers/all-MiniLM-L6-v2" {
            return Ok(256);
        }
        let limits = [files.json("tokenizer_config.json")?["model_max_length"].as_u64(), positions(&config)];
        Ok(limits.into_iter().flatten().fold(USUAL_TOKEN_LIMIT, u64::min) as usize)
    }
}

fn positions(config: &Value) -> Option<u64> {
    config.get("text_config").unwrap_or(config)["max_position_embeddings"].as_u64()
}

fn pooling(config: &Value) -> Option<Pooling> {
    let flagged = MODES.iter().filter(|(_, flag, _)| config[format!("pooling_mode_{flag}")] == true);
    let names: Vec<Value> = match &config["pooling_mode"] {
        Value::Null => flagged.map(|&(name, ..)| name.into()).collect(),
        Value::Array(names) => names.clone(),
        name => vec![name.clone()],
    };
    match &names[..] {
        [] => Some(Pooling::Mean),
        [name] => MODES.iter().find(|(known, ..)| name == known).map(|&(.., pooling)| pooling),
        _ => None,
    }
}

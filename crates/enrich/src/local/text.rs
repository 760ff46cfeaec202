//! Text to vectors. Nothing is ever padded.

use std::path::Path;

use alsike_bert::{Bert, Shape};
use serde_json::Value;
use tokenizers::{EncodeOptions, Tokenizer, TruncationParams};

use super::files::{Files, unreadable};
use super::network::{Network, tensor};
use crate::error::Failure;
use crate::spec::{Pooling, Spec};

pub(super) const TOKENIZER: &str = "tokenizer.json";
const USUAL_TOKEN_LIMIT: u64 = 512;
/// More at once would only spill out of the processor's cache.
const TOKENS_A_RUN: usize = 1024;

/// As sentence-transformers would have it.
pub(super) fn token_limit(files: &Files) -> Result<usize, String> {
    if let Some(limit) = files.json("sentence_bert_config.json")?["max_seq_length"].as_u64() {
        return Ok(limit as usize);
    }
    let config = files.json("config.json")?;
    // The default model's export lacks that file.
    if config["_name_or_path"] == "sentence-transformers/all-MiniLM-L6-v2" {
        return Ok(256);
    }
    let positions = config.get("text_config").unwrap_or(&config)["max_position_embeddings"].as_u64();
    let limits = [files.json("tokenizer_config.json")?["model_max_length"].as_u64(), positions];
    Ok(limits.into_iter().flatten().fold(USUAL_TOKEN_LIMIT, u64::min) as usize)
}

pub(super) fn pooling(files: &Files) -> Result<Pooling, String> {
    let config = files.json("1_Pooling/config.json")?;
    Ok(match () {
        _ if config["pooling_mode_cls_token"] == true => Pooling::Cls,
        _ if config["pooling_mode_lasttoken"] == true => Pooling::Last,
        _ => Pooling::Mean,
    })
}

enum Runner {
    /// About twice as fast, for the graphs and processors that it suits.
    Bert(Box<dyn Bert>, Shape),
    Graph(Box<Network>),
}

fn bert_shape(config: &Value) -> Option<Shape> {
    let has_usual_positions = config.get("position_embedding_type").is_none_or(|kind| kind == "absolute");
    let is_plain = config["model_type"] == "bert" && config["hidden_act"] == "gelu" && config["is_decoder"] != true;
    let count = |name: &str| config[name].as_u64().filter(|_| is_plain && has_usual_positions).map(|it| it as usize);
    Some(Shape {
        layers: count("num_hidden_layers")?,
        heads: count("num_attention_heads")?,
        width: count("hidden_size")?,
        epsilon: config["layer_norm_eps"].as_f64()? as f32,
    })
}

pub(super) struct TextTower {
    tokenizer: Tokenizer,
    options: EncodeOptions,
    pooling: Pooling,
    runner: Runner,
}

impl TextTower {
    /// `None` if the graph takes no text.
    pub fn load(graph: &Path, files: &Files, spec: &Spec) -> Result<Option<Self>, String> {
        let runner = match bert_shape(&files.json("config.json")?) {
            Some(shape) if let Some(bert) = alsike_bert::load(graph, shape) => Runner::Bert(bert, shape),
            _ => match Network::load(graph, &["text_embeds", "sentence_embedding", "last_hidden_state"])? {
                network if network.input("input_ids").is_some() => Runner::Graph(network.into()),
                _ => return Ok(None),
            },
        };
        let path = files.find(&[TOKENIZER])?.ok_or_else(|| format!("{} has no {TOKENIZER}", spec.model()))?;
        let tokenizer = tokenizers::from_file(&path).map_err(|cause| unreadable(&path, cause))?;
        let limit = spec.max_tokens.map_or_else(|| token_limit(files), Ok)?;
        let options = EncodeOptions::default().without_padding().with_truncation(TruncationParams::new(limit));
        Ok(Some(Self { tokenizer, options, pooling: spec.pooling.unwrap_or(Pooling::Mean), runner }))
    }

    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, Failure> {
        let encoded = self.tokenizer.encode(texts, &self.options).wait();
        let encoded =
            encoded.map_err(|cause| Failure::Refused(format!("cannot split the text into tokens: {cause}")))?;
        let tokens: Vec<&[u32]> = encoded.iter().map(|encoding| encoding.ids()).collect();
        if tokens.iter().any(|tokens| tokens.is_empty()) {
            return Err(Failure::Refused("the text has no tokens".into()));
        }
        match &self.runner {
            Runner::Graph(network) => self.by_length(network, &tokens),
            Runner::Bert(bert, Shape { width, .. }) => {
                let unfit =
                    || Failure::Refused("the text has more tokens than the model takes, or one that it lacks".into());
                let (states, mut end) = (bert.states(&tokens).ok_or_else(unfit)?, 0);
                let pooled = |text: &&[u32]| {
                    end += text.len() * width;
                    super::pool(&states[end - text.len() * width..end], *width, self.pooling)
                };
                Ok(tokens.iter().map(pooled).collect())
            }
        }
    }

    /// Texts run together only when they have as many tokens.
    fn by_length(&self, network: &Network, tokens: &[&[u32]]) -> Result<Vec<Vec<f32>>, Failure> {
        let mut order: Vec<usize> = (0..tokens.len()).collect();
        order.sort_by_key(|&text| tokens[text].len());
        let mut vectors = vec![Vec::new(); tokens.len()];
        for equals in order.chunk_by(|&a, &b| tokens[a].len() == tokens[b].len()) {
            for run in equals.chunks(TOKENS_A_RUN.div_ceil(tokens[equals[0]].len())) {
                let batch: Vec<_> = run.iter().map(|&text| tokens[text]).collect();
                run.iter().zip(self.run(network, &batch)?).for_each(|(&text, vector)| vectors[text] = vector);
            }
        }
        Ok(vectors)
    }

    fn run(&self, network: &Network, batch: &[&[u32]]) -> Result<Vec<Vec<f32>>, Failure> {
        let ids: Vec<i32> = batch.concat().into_iter().map(|id| id as i32).collect();
        let (shape, count) = ([batch.len(), batch[0].len()], ids.len());
        let positions = (0..count).map(|at| (at % shape[1]) as i32).collect();
        let inputs = [
            ("input_ids", ids),
            ("attention_mask", vec![1; count]),
            ("token_type_ids", vec![0; count]),
            ("position_ids", positions),
        ];
        let taken =
            inputs.into_iter().filter_map(|(name, values)| Some((network.input(name)?, tensor(&shape, values))));
        network.run(taken.collect(), batch.len(), self.pooling)
    }
}

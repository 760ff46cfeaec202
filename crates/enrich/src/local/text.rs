//! Text to vectors. Texts are padded only for a model that was trained so.

use std::path::Path;

use alsike_bert::{Bert, Shape};
use serde_json::Value;
use tokenizers::{EncodeOptions, Tokenizer, TruncationParams};

use super::files::{Files, unreadable};
use super::network::{OnnxGraph, failed};
use super::pipeline::Pipeline;
use super::pooling::pool;
use crate::error::ModelError;
use crate::spec::{Pooling, Spec};

pub(super) const TOKENIZER: &str = "tokenizer.json";
/// More tokens in one run would only spill out of the processor's cache.
const TOKENS_A_RUN: usize = 1024;
/// Outputs of graphs that make the text's one vector by themselves.
const POOLED_OUTPUTS: [&str; 2] = ["text_embeds", "sentence_embedding"];

enum Runner {
    /// About twice as fast as rten, for the graphs and processors that it suits.
    Bert(Box<dyn Bert>, Shape),
    Graph(Box<OnnxGraph>),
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

fn pad_id(tokenizer: &Tokenizer, files: &Files) -> Result<u32, String> {
    let token = &files.json("tokenizer_config.json")?["pad_token"];
    let named = token.get("content").unwrap_or(token).as_str().and_then(|token| tokenizer.token_to_id(token));
    let id = named.or(tokenizer.get_padding().map(|padding| padding.pad_id));
    id.ok_or_else(|| "the model needs padding, but its tokenizer_config.json names no pad_token".into())
}

pub(super) struct TextTower {
    tokenizer: Tokenizer,
    options: EncodeOptions,
    lowercases: bool,
    /// The length that every text is padded to, and the token that pads it.
    padding: Option<(usize, u32)>,
    pooling: Pooling,
    runner: Runner,
}

impl TextTower {
    /// `None` if the graph takes no text.
    pub fn load(graph: &Path, files: &Files, pipeline: &Pipeline, spec: &Spec) -> Result<Option<Self>, String> {
        let other_output = if pipeline.siglip_tokens.is_some() { "pooler_output" } else { "last_hidden_state" };
        let runner = match bert_shape(&files.json("config.json")?) {
            Some(shape) if let Some(bert) = alsike_bert::load(graph, shape) => Runner::Bert(bert, shape),
            _ => match OnnxGraph::load(graph, &[&POOLED_OUTPUTS[..], &[other_output]].concat())? {
                network if network.input("input_ids").is_some() => Runner::Graph(network.into()),
                _ => return Ok(None),
            },
        };
        let is_pooled = matches!(&runner, Runner::Graph(network)
            if network.output_name().is_some_and(|name| POOLED_OUTPUTS.contains(&name)));
        let model = spec.model();
        let lacks = |step: &str| format!("{model} needs {step}; export it to ONNX with a sentence_embedding output");
        let pooling = match (spec.pooling.or(pipeline.pooling), &pipeline.further_module) {
            (pooling, _) if is_pooled => pooling.unwrap_or(Pooling::Mean),
            (_, Some(module)) => return Err(lacks(&format!("a {module} module"))),
            (pooling, None) => pooling.ok_or_else(|| lacks("several pooling modes or an unknown one"))?,
        };

        let path = files.find(&[TOKENIZER])?.ok_or_else(|| format!("{model} has no {TOKENIZER}"))?;
        let tokenizer = tokenizers::from_file(&path).map_err(|cause| unreadable(&path, cause))?;
        let mut limit = spec.max_tokens.map_or_else(|| pipeline.token_limit(files), Ok)?;
        let mut padding = None;
        if let Some(length) = pipeline.siglip_tokens {
            limit = limit.min(length);
            padding = Some((length, pad_id(&tokenizer, files)?));
        }
        let options = EncodeOptions::default().without_padding().with_truncation(TruncationParams::new(limit));
        Ok(Some(Self { tokenizer, options, lowercases: pipeline.lowercases, padding, pooling, runner }))
    }

    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, ModelError> {
        let refused = |why: &str| ModelError::Refused(why.into());
        let cased = Vec::from_iter(texts.iter().map(|&it| if self.lowercases { it.to_lowercase() } else { it.into() }));
        let texts: Vec<&str> = cased.iter().map(String::as_str).collect();
        let encoded = self.tokenizer.encode(&texts[..], &self.options).wait();
        let encoded = encoded.map_err(|cause| refused(&format!("cannot split the text into tokens: {cause}")))?;
        let mut tokens: Vec<Vec<u32>> = encoded.iter().map(|encoding| encoding.ids().into()).collect();
        if tokens.iter().any(|tokens| tokens.is_empty()) {
            return Err(refused("the text has no tokens"));
        }
        if let Some((length, pad_id)) = self.padding {
            tokens.iter_mut().for_each(|tokens| tokens.resize(length, pad_id));
        }
        let tokens: Vec<&[u32]> = tokens.iter().map(Vec::as_slice).collect();
        match &self.runner {
            Runner::Graph(network) => self.by_length(network, &tokens),
            Runner::Bert(bert, Shape { width, .. }) => {
                let unfit = || refused("the text has more tokens than the model takes, or one that it lacks");
                let states = bert.states(&tokens).ok_or_else(unfit)?;
                let mut rest = &states[..];
                let own_states = tokens.iter().filter_map(|text| rest.split_off(..text.len() * width));
                Ok(own_states.map(|states| pool(states, *width, self.pooling)).collect())
            }
        }
    }

    /// Only texts of equal length run together, so that none needs padding.
    fn by_length(&self, network: &OnnxGraph, tokens: &[&[u32]]) -> Result<Vec<Vec<f32>>, ModelError> {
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

    fn run(&self, network: &OnnxGraph, batch: &[&[u32]]) -> Result<Vec<Vec<f32>>, ModelError> {
        let ids: Vec<i32> = batch.concat().into_iter().map(|id| id as i32).collect();
        let shape = [batch.len(), batch[0].len()];
        let count = ids.len();
        let positions = (0..count).map(|at| (at % shape[1]) as i32).collect();
        let inputs = [
            ("input_ids", ids),
            ("attention_mask", vec![1; count]),
            ("token_type_ids", vec![0; count]),
            ("position_ids", positions),
        ];
        let tensor = |(id, values)| Ok((id, rten::Value::from_shape(shape, values).map_err(failed)?));
        let taken = inputs.into_iter().filter_map(|(name, values)| Some((network.input(name)?, values)));
        network.run(taken.map(tensor).collect::<Result<_, ModelError>>()?, batch.len(), self.pooling)
    }
}

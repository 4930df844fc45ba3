//! Which architectures can be counted, and what each leaves unsaid in its config.

use anyhow::{bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::keys::Keys;

/// How a family differs from Llama.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Family {
    types: Vec<String>,
    /// An MLP without a gate, four times the hidden size unless stated, and norms with biases.
    pub gpt_block: bool,
    pub learned_positions: bool,
    /// A norm on queries and one on keys, each of a head's size.
    pub head_norms: bool,
    /// A norm after attention and after the MLP, besides those before.
    pub output_norms: bool,
    pub router_bias: bool,
    /// One learned logit for each head.
    pub sinks: bool,
    pub defaults: Map<String, Value>,
}

#[derive(Deserialize)]
struct Families {
    family: Vec<Family>,
}

/// Words in a key's name that tell of layers which the arithmetic here does not describe.
const FOREIGN: [&str; 18] = [
    "mamba",
    "ssm",
    "conv",
    "linear",
    "hybrid",
    "recurrent",
    "lru",
    "state",
    "cross",
    "encoder",
    "chunk",
    "index",
    "block",
    "altup",
    "expert",
    "experts",
    "moe",
    "shared",
];

/// The keys with such a word that are understood, or that change no count.
const UNDERSTOOD: [&str; 14] = [
    "num_experts",
    "num_local_experts",
    "n_routed_experts",
    "n_shared_experts",
    "num_experts_per_tok",
    "experts_per_token",
    "moe_intermediate_size",
    "moe_layer_freq",
    "shared_expert_intermediate_size",
    "chunk_size_feed_forward",
    "encoder_no_repeat_ngram_size",
    "image_token_index",
    "video_token_index",
    "mlp_only_layers",
];

/// The family of a config, with a warning if it had to be guessed.
pub fn identify(keys: &Keys) -> anyhow::Result<(Family, Option<String>)> {
    let families: Families = toml::from_str(include_str!("families.toml")).expect("tests read the families");
    let of_type =
        |name: &str| families.family.iter().find(|family| family.types.iter().any(|own| own == name));
    let stated = keys.text("model_type").map(str::to_lowercase);
    if let Some(family) = stated.as_deref().and_then(of_type) {
        ensure!(!keys.flag("add_cross_attention")?, "it has cross-attention, which roofmark cannot count");
        return Ok((family.clone(), None));
    }
    let what =
        stated.map_or("a config without `model_type`".into(), |name| format!("model type {name:.40?}"));
    if let Some(reason) = foreign_trait(keys) {
        bail!(
            "roofmark cannot count {what}: {reason}. It counts decoders such as Llama, Mixtral, Qwen, \
             DeepSeek-V3, gpt-oss, Gemma and GPT-2; name the one that is most like yours"
        );
    }
    let like = if keys.get("n_embd").is_some() { "gpt2" } else { "llama" };
    let warning = format!(
        "roofmark does not know {what} and counts it as it would {like:?}. Check the parameter count against \
         the published one: if that is off, so is every other figure"
    );
    Ok((of_type(like).cloned().unwrap_or_default(), Some(warning)))
}

fn foreign_trait(keys: &Keys) -> Option<String> {
    let class = keys.get("architectures").and_then(|classes| classes[0].as_str());
    let generates = |class: &&str| ["CausalLM", "LMHeadModel"].iter().any(|end| class.ends_with(end));
    if let Some(class) = class.filter(|class| !generates(class)) {
        return Some(format!("{class:.60?} is not a causal language model that it knows"));
    }
    let is_foreign =
        |key: &&str| !UNDERSTOOD.contains(key) && key.split('_').any(|word| FOREIGN.contains(&word));
    keys.in_use().find(is_foreign).map(|key| format!("its key {key:.60?} describes layers of another kind"))
}

//! Typed, bounded reading of a config's keys.

use anyhow::{Context, anyhow, bail};
use serde_json::{Map, Value};

/// Other names for a key, in GPT-2's style and others.
const ALIASES: [(&str, &[&str]); 9] = [
    ("hidden_size", &["n_embd"]),
    ("num_hidden_layers", &["n_layer"]),
    ("num_attention_heads", &["n_head"]),
    ("intermediate_size", &["n_inner"]),
    ("max_position_embeddings", &["n_positions"]),
    ("num_experts", &["num_local_experts", "n_routed_experts"]),
    ("num_experts_per_tok", &["experts_per_token"]),
    ("sliding_window_pattern", &["_sliding_window_pattern"]),
    ("attention_bias", &["use_bias"]),
];

/// Far above any real model, and low enough that no count of parameters overflows.
fn limit(key: &str) -> u64 {
    match key {
        "num_hidden_layers" => 1 << 10,
        "num_attention_heads" | "num_key_value_heads" => 1 << 12,
        _ if key.ends_with("head_dim") => 1 << 12,
        "num_experts" | "n_shared_experts" => 1 << 14,
        "hidden_size" | "q_lora_rank" | "kv_lora_rank" => 1 << 17,
        _ if key.ends_with("intermediate_size") => 1 << 20,
        "vocab_size" => 1 << 24,
        _ => 1 << 32,
    }
}

pub struct Keys {
    pub stated: Map<String, Value>,
    pub defaults: Map<String, Value>,
}

impl Keys {
    /// A key that is left out takes its default. One that is `null` has no value.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let aliases = ALIASES.iter().filter(|(name, _)| *name == key).flat_map(|(_, aliases)| *aliases);
        let stated = std::iter::once(&key).chain(aliases).filter_map(|name| self.stated.get(*name));
        stated.min_by_key(|value| value.is_null()).or(self.defaults.get(key)).filter(|value| !value.is_null())
    }

    /// The stated keys that switch something on.
    pub fn in_use(&self) -> impl Iterator<Item = &str> {
        let is_off = |value: &Value| value.is_null() || *value == false || *value == 0;
        self.stated.iter().filter(move |(_, value)| !is_off(value)).map(|(key, _)| key.as_str())
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub fn switch(&self, key: &str) -> anyhow::Result<Option<bool>> {
        let read = |value: &Value| value.as_bool().ok_or_else(|| wrong(key, value, "true or false"));
        self.get(key).map(read).transpose()
    }

    pub fn flag(&self, key: &str) -> anyhow::Result<bool> {
        Ok(self.switch(key)?.unwrap_or(false))
    }

    pub fn list(&self, key: &str) -> anyhow::Result<Option<&Vec<Value>>> {
        self.get(key).map(|value| value.as_array().ok_or_else(|| wrong(key, value, "a list"))).transpose()
    }

    /// `None` for 0 too, which configs write for a part that the model lacks.
    pub fn optional(&self, key: &str) -> anyhow::Result<Option<u64>> {
        let Some(value) = self.get(key) else { return Ok(None) };
        let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
        match number.filter(|number| number.fract() == 0.0 && (0.0..=limit(key) as f64).contains(number)) {
            Some(number) => Ok(Some(number as u64).filter(|number| *number > 0)),
            None => bail!(wrong(key, value, &format!("a whole number up to {}", limit(key)))),
        }
    }

    pub fn required(&self, key: &str) -> anyhow::Result<u64> {
        self.optional(key)?.with_context(|| {
            format!("`{key}` is missing or 0; give the config.json that lies beside the model's weights")
        })
    }
}

fn wrong(key: &str, value: &Value, expected: &str) -> anyhow::Error {
    anyhow!("`{key}` is {:.40}, and must be {expected}", value.to_string())
}

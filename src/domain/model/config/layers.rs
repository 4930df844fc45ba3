//! A config's keys as layers.

use anyhow::{bail, ensure};

use super::family::Family;
use super::keys::Keys;
use crate::domain::model::{Attention, Experts, FeedForward, Layer, Mlp, Part};

pub fn layers(keys: &Keys, family: &Family, hidden: u64) -> anyhow::Result<Vec<Layer>> {
    let count = keys.required("num_hidden_layers")?;
    let stated_types = keys.list("layer_types")?.map_or(count, |types| types.len() as u64);
    ensure!(stated_types == count, "`layer_types` lists {stated_types} layers, but the model has {count}");
    let attention = attention(keys, hidden)?;
    let experts = experts(keys, family)?;
    let layer = |index| {
        let feed_forward = match experts {
            Some(experts) if is_sparse(keys, index)? => FeedForward::Experts(experts),
            _ => FeedForward::Dense(dense_mlp(keys, family, hidden)?),
        };
        let layer = Layer { hidden, attention, window: window(keys, index)?, feed_forward, vectors: 0 };
        Ok(Layer { vectors: norms(keys, family, &layer)? + biases(keys, family, &layer)?, ..layer })
    };
    (0..count).map(layer).collect()
}

fn attention(keys: &Keys, hidden: u64) -> anyhow::Result<Attention> {
    let heads = keys.required("num_attention_heads")?;
    if let Some(kv_rank) = keys.optional("kv_lora_rank")? {
        return Ok(Attention::Latent {
            heads,
            query_rank: keys.optional("q_lora_rank")?,
            kv_rank,
            plain: keys.required("qk_nope_head_dim")?,
            rotary: keys.required("qk_rope_head_dim")?,
            value: keys.required("v_head_dim")?,
        });
    }
    let usual = if keys.flag("multi_query")? { 1 } else { heads };
    let kv_heads = keys.optional("num_key_value_heads")?.unwrap_or(usual);
    ensure!(
        heads.is_multiple_of(kv_heads),
        "`num_key_value_heads` is {kv_heads}, which does not divide the {heads} attention heads"
    );
    let head_size = match keys.optional("head_dim")? {
        Some(size) => size,
        None if hidden.is_multiple_of(heads) => hidden / heads,
        None => bail!("{heads} heads do not divide the hidden size of {hidden}; state `head_dim`"),
    };
    Ok(Attention::Grouped { heads, kv_heads, head_size })
}

fn window(keys: &Keys, index: u64) -> anyhow::Result<Option<u64>> {
    if let Some(types) = keys.list("layer_types")? {
        let kind = &types[index as usize];
        return match kind.as_str() {
            Some("full_attention") => Ok(None),
            Some("sliding_attention") => keys.required("sliding_window").map(Some),
            _ => bail!("it has layers of type {:.40}, which roofmark cannot count", kind.to_string()),
        };
    }
    let slides = match (keys.switch("use_sliding_window")?, keys.optional("sliding_window_pattern")?) {
        (Some(is_on), _) => is_on && index >= keys.optional("max_window_layers")?.unwrap_or(0),
        (None, Some(period)) => !(index + 1).is_multiple_of(period),
        (None, None) => true,
    };
    if slides { keys.optional("sliding_window") } else { Ok(None) }
}

fn dense_mlp(keys: &Keys, family: &Family, hidden: u64) -> anyhow::Result<Mlp> {
    let width = match keys.optional("intermediate_size")? {
        None if family.gpt_block => 4 * hidden,
        _ => keys.required("intermediate_size")?,
    };
    Ok(Mlp { width, gated: !family.gpt_block })
}

fn experts(keys: &Keys, family: &Family) -> anyhow::Result<Option<Experts>> {
    let expects_them = keys.optional("num_experts_per_tok")?.is_some_and(|active| active > 1);
    if !expects_them && keys.optional("num_experts")?.is_none() {
        return Ok(None);
    }
    let (count, active) = (keys.required("num_experts")?, keys.required("num_experts_per_tok")?);
    ensure!(active <= count, "`num_experts_per_tok` is {active}, but there are only {count} experts");
    let width = match keys.optional("moe_intermediate_size")? {
        Some(width) => width,
        None => keys.required("intermediate_size")?,
    };
    let shared = keys.optional("n_shared_experts")?.map(|count| count * width);
    let shared = shared.or(keys.optional("shared_expert_intermediate_size")?);
    let mlp = |width| Mlp { width, gated: !family.gpt_block };
    let biased = keys.flag("mlp_bias")?;
    Ok(Some(Experts { expert: mlp(width), count, active, biased, shared: shared.map(mlp) }))
}

/// DeepSeek counts its period from the first layer and Qwen from the last of each period.
fn is_sparse(keys: &Keys, index: u64) -> anyhow::Result<bool> {
    let listed_dense = keys.list("mlp_only_layers")?.is_some_and(|layers| layers.contains(&index.into()));
    Ok(!listed_dense
        && index >= keys.optional("first_k_dense_replace")?.unwrap_or(0)
        && index.is_multiple_of(keys.optional("moe_layer_freq")?.unwrap_or(1))
        && (index + 1).is_multiple_of(keys.optional("decoder_sparse_step")?.unwrap_or(1)))
}

/// The parameters of one norm over the hidden state.
pub fn norm(family: &Family, hidden: u64) -> u64 {
    hidden * if family.gpt_block { 2 } else { 1 }
}

fn norms(keys: &Keys, family: &Family, layer: &Layer) -> anyhow::Result<u64> {
    let inside_attention = match layer.attention {
        Attention::Latent { query_rank, kv_rank, .. } => query_rank.unwrap_or(0) + kv_rank,
        Attention::Grouped { head_size, .. } if family.head_norms || keys.flag("use_qk_norm")? => {
            2 * head_size
        }
        Attention::Grouped { .. } => 0,
    };
    Ok(inside_attention + norm(family, layer.hidden) * if family.output_norms { 4 } else { 2 })
}

fn biases(keys: &Keys, family: &Family, layer: &Layer) -> anyhow::Result<u64> {
    let (attention, qkv, mlp) =
        (keys.flag("attention_bias")?, keys.flag("qkv_bias")?, keys.flag("mlp_bias")?);
    let biased = layer.matrices().into_iter().filter(|matrix| match (matrix.part, matrix.name) {
        (_, "qkv_proj") => attention || qkv,
        (_, "out_proj" | "q_down_proj" | "kv_down_proj") => attention,
        (Part::Mlp, _) => mlp,
        (Part::Router, _) => family.router_bias,
        _ => false,
    });
    let sinks = if family.sinks { layer.attention.heads() } else { 0 };
    // Qwen scales its shared expert by a gate of one output.
    let has_gate = layer.experts().is_some() && keys.optional("shared_expert_intermediate_size")?.is_some();
    Ok(biased.map(|matrix| matrix.outputs).sum::<u64>() + sinks + if has_gate { layer.hidden } else { 0 })
}

//! One transformer layer: its shape, and the weight matrices that follow from it.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layer {
    pub hidden: u64,
    pub attention: Attention,
    /// How far back a token looks, where that is not the whole sequence.
    pub window: Option<u64>,
    pub feed_forward: FeedForward,
    /// The parameters in no matrix: norms, attention sinks, and biases outside the routed experts.
    pub vectors: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Attention {
    /// Multi-head where `kv_heads` equals `heads`, multi-query where it is 1.
    Grouped { heads: u64, kv_heads: u64, head_size: u64 },
    /// All heads' keys and values come from one cached vector of `kv_rank`, with one rotary key beside it.
    Latent { heads: u64, query_rank: Option<u64>, kv_rank: u64, plain: u64, rotary: u64, value: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FeedForward {
    Dense(Mlp),
    Experts(Experts),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mlp {
    pub width: u64,
    /// Whether a gate doubles the first matrix, as in SwiGLU.
    pub gated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Experts {
    pub expert: Mlp,
    pub count: u64,
    /// How many of them a token is routed to.
    pub active: u64,
    /// Whether each routed expert has biases.
    pub biased: bool,
    /// The experts that every token passes through, taken together.
    pub shared: Option<Mlp>,
}

/// The part of a model that a matrix or an operator belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Attention,
    /// A dense MLP, or the shared experts.
    Mlp,
    Router,
    /// The routed experts: what expert parallelism divides.
    Experts,
    Logits,
}

/// A weight matrix. Those that read the same input are one, as frameworks fuse them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrix {
    pub name: &'static str,
    pub part: Part,
    pub inputs: u64,
    pub outputs: u64,
    /// How many the layer holds: 1, or the number of experts.
    pub copies: u64,
    /// How many of those one token is multiplied with.
    pub used: u64,
}

impl Matrix {
    pub fn new(name: &'static str, part: Part, inputs: u64, outputs: u64) -> Self {
        Self { name, part, inputs, outputs, copies: 1, used: 1 }
    }

    pub fn parameters(&self) -> u64 {
        self.inputs * self.outputs * self.copies
    }

    pub fn active_parameters(&self) -> u64 {
        self.inputs * self.outputs * self.used
    }

    /// How many copies `tokens` tokens reach on average, when each chooses evenly and on its own.
    pub fn copies_reached(&self, tokens: f64) -> f64 {
        let missed_by_one = 1.0 - self.used as f64 / self.copies as f64;
        self.copies as f64 * (1.0 - missed_by_one.powf(tokens))
    }
}

impl Attention {
    pub fn heads(self) -> u64 {
        let (Self::Grouped { heads, .. } | Self::Latent { heads, .. }) = self;
        heads
    }

    /// The size of one head's key, and of its value.
    pub fn head_sizes(self) -> (u64, u64) {
        match self {
            Self::Grouped { head_size, .. } => (head_size, head_size),
            Self::Latent { plain, rotary, value, .. } => (plain + rotary, value),
        }
    }

    /// The same while decoding, when latent attention works on the cached vector as it is.
    pub fn cached_head_sizes(self) -> (u64, u64) {
        match self {
            Self::Grouped { .. } => self.head_sizes(),
            Self::Latent { kv_rank, rotary, .. } => (kv_rank + rotary, kv_rank),
        }
    }

    /// The numbers that one token leaves in the KV cache.
    pub fn cached_values(self) -> u64 {
        match self {
            Self::Grouped { kv_heads, head_size, .. } => 2 * kv_heads * head_size,
            Self::Latent { kv_rank, rotary, .. } => kv_rank + rotary,
        }
    }

    /// The same as training and prefill read them, when latent attention has expanded them for each head.
    pub fn expanded_values(self) -> u64 {
        match self {
            Self::Grouped { .. } => self.cached_values(),
            Self::Latent { heads, plain, rotary, value, .. } => heads * (plain + value) + rotary,
        }
    }

    /// The forward FLOPs of one query on one key and its value, over all heads of the given sizes.
    pub fn flops_per_pair(self, (key, value): (u64, u64)) -> f64 {
        (2 * self.heads() * (key + value)) as f64
    }

    fn matrices(self, hidden: u64) -> Vec<Matrix> {
        let matrix = |name, inputs, outputs| Matrix::new(name, Part::Attention, inputs, outputs);
        let (heads, (key, value)) = (self.heads(), self.head_sizes());
        let mut matrices = match self {
            Self::Grouped { .. } => vec![matrix("qkv_proj", hidden, heads * key + self.cached_values())],
            Self::Latent { query_rank, kv_rank, plain, .. } => {
                let mut matrices = match query_rank {
                    Some(rank) => {
                        vec![matrix("q_down_proj", hidden, rank), matrix("q_up_proj", rank, heads * key)]
                    }
                    None => vec![matrix("q_proj", hidden, heads * key)],
                };
                matrices.push(matrix("kv_down_proj", hidden, self.cached_values()));
                matrices.push(matrix("kv_up_proj", kv_rank, heads * (plain + value)));
                matrices
            }
        };
        matrices.push(matrix("out_proj", heads * value, hidden));
        matrices
    }
}

impl Mlp {
    /// The outputs of the first matrix.
    pub fn up_width(self) -> u64 {
        self.width * if self.gated { 2 } else { 1 }
    }

    fn matrices(self, [up, down]: [&'static str; 2], part: Part, hidden: u64) -> [Matrix; 2] {
        [Matrix::new(up, part, hidden, self.up_width()), Matrix::new(down, part, self.width, hidden)]
    }
}

impl FeedForward {
    fn matrices(self, hidden: u64) -> Vec<Matrix> {
        match self {
            Self::Dense(mlp) => mlp.matrices(["mlp_up_proj", "mlp_down_proj"], Part::Mlp, hidden).into(),
            Self::Experts(Experts { expert, count, active, shared, .. }) => {
                let routed = expert.matrices(["expert_up_proj", "expert_down_proj"], Part::Experts, hidden);
                let shared =
                    shared.map(|mlp| mlp.matrices(["shared_up_proj", "shared_down_proj"], Part::Mlp, hidden));
                std::iter::once(Matrix::new("router", Part::Router, hidden, count))
                    .chain(routed.map(|matrix| Matrix { copies: count, used: active, ..matrix }))
                    .chain(shared.into_iter().flatten())
                    .collect()
            }
        }
    }
}

impl Layer {
    /// In the order in which a token meets them.
    pub fn matrices(&self) -> Vec<Matrix> {
        [self.attention.matrices(self.hidden), self.feed_forward.matrices(self.hidden)].concat()
    }

    pub fn experts(&self) -> Option<Experts> {
        match self.feed_forward {
            FeedForward::Dense(_) => None,
            FeedForward::Experts(experts) => Some(experts),
        }
    }

    pub fn parameters(&self) -> u64 {
        let matrices: u64 = self.matrices().iter().map(Matrix::parameters).sum();
        matrices + self.vectors + self.expert_biases(|experts| experts.count)
    }

    pub fn active_parameters(&self) -> u64 {
        let matrices: u64 = self.matrices().iter().map(Matrix::active_parameters).sum();
        matrices + self.vectors + self.expert_biases(|experts| experts.active)
    }

    fn expert_biases(&self, how_many: fn(Experts) -> u64) -> u64 {
        let biased = self.experts().filter(|experts| experts.biased);
        biased.map_or(0, |experts| how_many(experts) * (experts.expert.up_width() + self.hidden))
    }

    /// How many of `tokens` the last of them attends to.
    pub fn visible(&self, tokens: u64) -> u64 {
        self.window.map_or(tokens, |window| window.min(tokens))
    }

    /// The pairs of a query and a key that it attends to, in a sequence of `tokens`.
    pub fn attended_pairs(&self, tokens: u64) -> f64 {
        let (visible, tokens) = (self.visible(tokens) as f64, tokens as f64);
        visible * (visible + 1.0) / 2.0 + (tokens - visible) * visible
    }
}

//! What a family of benchmarks declares, and the types that are made from the list of families.

use super::Metric;
use crate::base::units::Bytes;

/// Implemented by the `Kind` in a family's file, whose variants are the parts of its ids after the slash.
pub trait Definition: Copy {
    /// The keys of `params` in a record. Each is optional, since another tool's log may leave it out.
    type Params;

    /// The heading in a report.
    const TITLE: &'static str;
    /// Whether the results of a chip's devices add up to the chip's, as arithmetic does and a link does not.
    const ADDS_UP: bool = false;

    fn metric(self) -> Metric;

    /// The figure of the spec sheet that a result is usually divided by.
    fn spec_key(self) -> Option<String> {
        None
    }

    /// The size of one array or message.
    fn bytes(_params: &Self::Params) -> Option<Bytes> {
        None
    }

    /// Whether the problem is as large as those that published figures are measured on.
    fn is_full_size(_params: &Self::Params, _spec: Option<f64>) -> bool {
        true
    }
}

macro_rules! families {
    ($($family:ident($module:ident),)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
        #[strum(serialize_all = "kebab-case")]
        pub enum Family {
            $($family,)*
            Other,
        }

        /// A benchmark, as in `gemm/bf16`.
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(from = "String", into = "String")]
        #[schemars(inline)]
        pub enum BenchmarkId {
            $($family($module::Kind),)*
            /// From a later release, and kept as it is.
            Other(String),
        }

        /// A benchmark with the parameters of its family.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Params {
            $($family($module::Kind, $module::Params),)*
            Other(String),
        }

        /// The point that was measured. Only the keys that apply are present.
        #[derive(JsonSchema)]
        #[schemars(rename = "Params", transform = |schema: &mut schemars::Schema| drop(schema.remove("required")))]
        #[expect(dead_code, reason = "only its schema is used")]
        struct EveryKey {
            $(#[serde(flatten)] $module: $module::Params,)*
            #[serde(flatten)]
            conditions: Conditions,
        }

        impl Family {
            pub fn title(self) -> &'static str {
                match self {
                    $(Self::$family => <$module::Kind>::TITLE,)*
                    Self::Other => "Other",
                }
            }

            pub fn adds_up(self) -> bool {
                match self {
                    $(Self::$family => <$module::Kind>::ADDS_UP,)*
                    Self::Other => false,
                }
            }
        }

        impl BenchmarkId {
            pub fn all() -> impl Iterator<Item = Self> {
                std::iter::empty()$(.chain(<$module::Kind>::iter().map(Self::$family)))*
            }

            pub fn known(text: &str) -> Option<Self> {
                let (family, kind) = text.split_once('/')?;
                match family {
                    $(stringify!($module) => FromStr::from_str(kind).ok().map(Self::$family),)*
                    _ => None,
                }
            }

            pub fn family(&self) -> Family {
                match self {
                    $(Self::$family(_) => Family::$family,)*
                    Self::Other(_) => Family::Other,
                }
            }

            pub fn metric(&self) -> Metric {
                match self {
                    $(Self::$family(kind) => kind.metric(),)*
                    Self::Other(_) => Metric::default(),
                }
            }

            pub fn spec_key(&self) -> Option<String> {
                match self {
                    $(Self::$family(kind) => kind.spec_key(),)*
                    Self::Other(_) => None,
                }
            }

            fn with_keys(self, keys: serde_json::Value) -> serde_json::Result<Case> {
                Ok(match self {
                    $(Self::$family(kind) => Keys::deserialize(keys)?.into_case(|own| Params::$family(kind, own)),)*
                    Self::Other(id) => Keys::deserialize(keys)?.into_case(|NoKeys {}| Params::Other(id)),
                })
            }
        }

        impl fmt::Display for BenchmarkId {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$family(kind) => formatter.pad(&format!("{}/{kind}", stringify!($module))),)*
                    Self::Other(id) => formatter.pad(id),
                }
            }
        }

        /// With no parameter stated.
        impl From<BenchmarkId> for Params {
            fn from(id: BenchmarkId) -> Self {
                match id {
                    $(BenchmarkId::$family(kind) => Self::$family(kind, Default::default()),)*
                    BenchmarkId::Other(id) => Self::Other(id),
                }
            }
        }

        impl Case {
            pub fn id(&self) -> BenchmarkId {
                match &self.params {
                    $(Params::$family(kind, _) => BenchmarkId::$family(*kind),)*
                    Params::Other(id) => BenchmarkId::Other(id.clone()),
                }
            }

            pub fn bytes(&self) -> Option<Bytes> {
                match &self.params {
                    $(Params::$family(_, own) => <$module::Kind>::bytes(own),)*
                    Params::Other(_) => None,
                }
            }

            pub fn is_full_size(&self, spec: Option<f64>) -> bool {
                match &self.params {
                    $(Params::$family(_, own) => <$module::Kind>::is_full_size(own, spec),)*
                    Params::Other(_) => true,
                }
            }

            /// What a record has as `params`.
            pub fn keys(&self) -> serde_json::Map<String, serde_json::Value> {
                let conditions = &self.conditions;
                let keys = match &self.params {
                    $(Params::$family(_, own) => serde_json::to_value(Keys { own, conditions }),)*
                    Params::Other(_) => serde_json::to_value(conditions),
                };
                let Ok(serde_json::Value::Object(mut keys)) = keys else { return Default::default() };
                keys.retain(|key, value| !value.is_null() || conditions.other.contains_key(key));
                keys
            }
        }
    };
}

pub(super) use families;

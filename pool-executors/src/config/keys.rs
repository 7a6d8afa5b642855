//! A table's keys, as people spell them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::PoolConfig;
use super::error::BadKey;
use super::value::{Value, letters};

/// What Java and Spring call our keys.
const ALIASES: &[(&str, &str)] = &[
    ("core_pool_size", "core_size"),
    ("maximum_size", "max_size"),
    ("max_pool_size", "max_size"),
    ("maximum_pool_size", "max_size"),
    ("keep_alive_time", "keep_alive"),
    ("allow_core_thread_timeout", "allow_core_timeout"),
    ("allow_core_thread_time_out", "allow_core_timeout"),
    ("work_queue", "queue"),
    ("queue_capacity", "capacity"),
    ("aging", "ageing"),
    ("rejection_policy", "policy"),
    ("rejected_execution_handler", "policy"),
];

/// Every name, with the key that it stands for.
fn names() -> impl Iterator<Item = (&'static str, &'static str)> {
    PoolConfig::KEYS.iter().map(|&key| (key, key)).chain(ALIASES.iter().copied())
}

pub(super) fn read(table: impl IntoIterator<Item = (String, Value)>) -> Result<PoolConfig, BadKey> {
    let (mut config, mut spellings) = (PoolConfig::default(), BTreeMap::new());
    for (written, value) in table {
        let wanted = letters(&written);
        let Some((_, key)) = names().find(|(name, _)| letters(name) == wanted) else {
            let keys = PoolConfig::KEYS.join(", ");
            return Err(BadKey::new(&written, format!("unknown key; the keys are {keys}")));
        };
        if matches!(value, Value::Null) {
            continue;
        }
        if let Some(earlier) = spellings.insert(key, written.clone()) {
            let problem = format!("it is given twice, as {earlier:?} and {written:?}; remove one");
            return Err(BadKey::new(key, problem));
        }
        config.set(key, &value).map_err(|problem| BadKey::new(&written, problem))?;
    }
    Ok(config)
}

impl<'de> Deserialize<'de> for PoolConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Under `#[serde(flatten)]`, a struct is given only the keys that it lists, letter for letter.
        static SPELLINGS: LazyLock<Vec<String>> =
            LazyLock::new(|| names().flat_map(|(name, _)| usual_spellings(name)).collect());
        static FIELDS: LazyLock<Vec<&str>> =
            LazyLock::new(|| SPELLINGS.iter().map(String::as_str).collect());
        deserializer.deserialize_struct("PoolConfig", &FIELDS, Table)
    }
}

/// `core_size`, `core-size`, `core size` and `coresize`, each in five patterns of capitals.
fn usual_spellings(name: &str) -> impl Iterator<Item = String> {
    let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..];
    let title = name.split('_').map(capitalised).collect::<Vec<_>>().join("_");
    let camel = name[..1].to_owned() + &title[1..];
    [name.to_owned(), name.to_uppercase(), capitalised(name), title, camel]
        .into_iter()
        .flat_map(|name| ["_", "-", " ", ""].map(|word_break| name.replace('_', word_break)))
}

struct Table;

impl<'de> Visitor<'de> for Table {
    type Value = PoolConfig;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of a pool's settings")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<PoolConfig, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        read(entries.collect::<Result<Vec<_>, _>>()?).map_err(de::Error::custom)
    }

    /// How YAML gives a heading with nothing under it.
    fn visit_unit<E>(self) -> Result<PoolConfig, E> {
        Ok(PoolConfig::default())
    }
}

impl Serialize for PoolConfig {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let entries = self.entries();
        let mut table = serializer.serialize_struct("PoolConfig", entries.len())?;
        entries.iter().try_for_each(|(key, value)| table.serialize_field(key, value))?;
        table.end()
    }
}

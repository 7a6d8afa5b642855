//! The kinds of value that a key can have.

use std::collections::BTreeMap;
use std::time::Duration;

use pool_core::Growth;
use toml::Value;

/// Something that a file can spell.
pub(super) trait Spelled: Sized + PartialEq {
    /// The error says what is wrong, and what to write instead.
    fn read(value: &Value) -> Result<Self, String>;

    fn spell(self) -> String;
}

/// One of a few things, each with a name.
pub(super) trait Named: Copy + PartialEq + 'static {
    const NAMES: &[(&str, Self)];
}

impl Named for Growth {
    const NAMES: &[(&str, Self)] =
        &[("queue-first", Self::QueueFirst), ("threads-first", Self::ThreadsFirst)];
}

impl<T: Named> Spelled for T {
    fn read(value: &Value) -> Result<Self, String> {
        let written = value.as_str().map(letters);
        let found = T::NAMES.iter().find(|(name, _)| Some(letters(name)) == written);
        found.map(|&(_, thing)| thing).ok_or_else(|| {
            let names: Vec<_> = T::NAMES.iter().map(|(name, _)| format!("{name:?}")).collect();
            expected(&format!("one of {}", names.join(", ")), value)
        })
    }

    fn spell(self) -> String {
        let found = T::NAMES.iter().find(|&&(_, thing)| thing == self);
        found.expect("each has a name").0.into()
    }
}

impl Spelled for usize {
    fn read(value: &Value) -> Result<Self, String> {
        let number = value.as_integer().and_then(|number| number.try_into().ok());
        number.ok_or_else(|| expected("a whole number, 0 or more, without quotes", value))
    }

    fn spell(self) -> String {
        self.to_string()
    }
}

impl Spelled for bool {
    fn read(value: &Value) -> Result<Self, String> {
        value.as_bool().ok_or_else(|| expected("true or false, without quotes", value))
    }

    fn spell(self) -> String {
        self.to_string()
    }
}

const NEVER: &str = "never";

impl Spelled for Duration {
    fn read(value: &Value) -> Result<Self, String> {
        let complaint = || expected(r#"a time such as "30s" or "1m 30s", or "never""#, value);
        let text = value.as_str().ok_or_else(complaint)?;
        if letters(text) == NEVER {
            return Ok(Self::MAX);
        }
        humantime::parse_duration(text).map_err(|cause| format!("{} ({cause})", complaint()))
    }

    fn spell(self) -> String {
        if self == Self::MAX { NEVER.into() } else { humantime::format_duration(self).to_string() }
    }
}

/// By the tenant's name.
pub(super) type Weights = BTreeMap<String, u32>;

impl Spelled for Weights {
    fn read(value: &Value) -> Result<Self, String> {
        let complaint = || expected("a table of tenants, such as { gold = 3, silver = 2 }", value);
        let read = |(tenant, value): (&String, &Value)| {
            let weight = value.as_integer().and_then(|number| number.try_into().ok());
            let weight = weight.filter(|&weight| weight > 0).ok_or_else(|| {
                let what = format!("a whole number from 1 to {} for {tenant:?}", u32::MAX);
                // TOML reads `example.com = 2` as a table in a table.
                let hint = if value.is_table() { "; put a name with dots in quotes" } else { "" };
                expected(&what, value) + hint
            })?;
            Ok((tenant.clone(), weight))
        };
        value.as_table().ok_or_else(complaint)?.iter().map(read).collect()
    }

    fn spell(self) -> String {
        let pairs = self.iter().map(|(tenant, weight)| format!("{tenant:?} = {weight}"));
        format!("{{ {} }}", pairs.collect::<Vec<_>>().join(", "))
    }
}

/// What is left of a name when letter case and word breaks do not count.
fn letters(name: &str) -> String {
    name.replace(['-', '_', ' '], "").to_lowercase()
}

fn expected(what: &str, found: &Value) -> String {
    let found = match found {
        Value::String(text) => format!("{text:?}"),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => format!("{number:?}"),
        other => format!("a TOML {}", other.type_str()),
    };
    format!("expected {what}, but found {found}")
}

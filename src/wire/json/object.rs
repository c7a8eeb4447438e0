//! Finds an object's fields, whatever the letter case of its keys and with or without underscores.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// The fields of one kind of object.
pub struct Shape<const N: usize> {
    pub expected: &'static str,
    pub names: [&'static str; N],
    pub camel_case_names: [&'static str; N],
    /// Compact serializers write an object as the list of its values, which needs at least this many.
    pub shortest_list: usize,
}

impl<const N: usize> Shape<N> {
    /// Gives the fields in the order of `names`. `read_at_once` may take a standard key's value from the map, and
    /// says whether it did.
    pub fn read_map<'a, A: MapAccess<'a>>(
        &self,
        mut map: A,
        mut read_at_once: impl FnMut(&str, &mut A) -> Result<bool, A::Error>,
    ) -> Result<[Field<'a>; N], A::Error> {
        let mut fields = self.absent();
        while let Some(key) = map.next_key::<smol_str::SmolStr>()? {
            match self.place_of(&key) {
                Some((place, Spelling::Standard)) if read_at_once(self.names[place], &mut map)? => {}
                Some((place, spelling)) => fields[place].offer(spelling, map.next_value()?),
                None => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(fields)
    }

    fn place_of(&self, key: &str) -> Option<(usize, Spelling)> {
        let standard = (0..N).find(|place| key == self.names[*place] || key == self.camel_case_names[*place]);
        match standard {
            Some(place) => Some((place, Spelling::Standard)),
            None => self.names.iter().position(|name| spells(key, name)).map(|place| (place, Spelling::Other)),
        }
    }

    fn absent<'a>(&self) -> [Field<'a>; N] {
        self.names.map(|name| Field { name, json: None, spelling: Spelling::Other, has_two_values: false })
    }
}

#[derive(Clone, Copy)]
pub struct Field<'a> {
    name: &'static str,
    /// The value as it was written, which keeps every digit of a number. `None` if it is absent or null.
    json: Option<&'a str>,
    spelling: Spelling,
    has_two_values: bool,
}

impl<'a> Field<'a> {
    /// Puts the field's name before any problem.
    pub fn read<T>(self, parse: impl FnOnce(&'a str) -> Result<T, String>) -> Result<Option<T>, String> {
        if self.has_two_values {
            return Err(format!("{}: is there twice, with different values", self.name));
        }
        self.json.map(parse).transpose().map_err(|problem| format!("{}: {problem}", self.name))
    }

    pub fn is_standard(self) -> bool {
        self.spelling == Spelling::Standard
    }

    /// Beside the standard spelling, another one is an unknown field.
    fn offer(&mut self, spelling: Spelling, value: &'a RawValue) {
        match self.json {
            _ if value.get() == "null" => {}
            Some(earlier) if spelling == self.spelling => self.has_two_values |= earlier != value.get(),
            Some(_) if spelling == Spelling::Other => {}
            _ => *self = Self { name: self.name, json: Some(value.get()), spelling, has_two_values: false },
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Spelling {
    /// `match_id` or `matchId`, as in the proto3 mapping.
    Standard,
    /// `MatchID`, `MATCH_ID`, `match-id` and the like.
    Other,
}

/// Whether `key` is some spelling of the field `name`.
pub fn spells(key: &str, name: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = u8> {
        text.bytes().filter(|byte| !matches!(byte, b'_' | b'-')).map(|byte| byte.to_ascii_lowercase())
    }
    letters(key).eq(letters(name))
}

impl<'a, const N: usize> DeserializeSeed<'a> for &Shape<N> {
    type Value = [Field<'a>; N];

    fn deserialize<D: Deserializer<'a>>(self, reader: D) -> Result<Self::Value, D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'a, const N: usize> Visitor<'a> for &Shape<N> {
    type Value = [Field<'a>; N];

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.expected)
    }

    fn visit_map<A: MapAccess<'a>>(self, map: A) -> Result<Self::Value, A::Error> {
        self.read_map(map, |_, _| Ok(false))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut fields = self.absent();
        let mut length = 0;
        while let Some(value) = list.next_element()? {
            if let Some(field) = fields.get_mut(length) {
                field.offer(Spelling::Standard, value);
            }
            length += 1;
        }
        let fits = (self.shortest_list..=N).contains(&length);
        if fits { Ok(fields) } else { Err(de::Error::invalid_type(de::Unexpected::Other("a list"), &self)) }
    }
}

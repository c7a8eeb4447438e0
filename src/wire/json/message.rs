//! Reads a match or a grant, and its list of awards, in one pass over the text.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::object::{Field, Shape};
use crate::wire::v1::Award;

const AWARD: Shape<4> = Shape {
    expected: "an award: an object with player_id, mini_id and xp",
    names: ["player_id", "mini_id", "xp", "paid_level"],
    camel_case_names: ["playerId", "miniId", "xp", "paidLevel"],
    shortest_list: 2,
};

/// A message's fields, of which the third is `awards`, and the awards as `read_award` makes them.
pub fn read<'a, const N: usize>(
    json: &'a str,
    shape: &Shape<N>,
    read_award: impl Fn([Field<'a>; 4]) -> Result<Award, String>,
) -> Result<([Field<'a>; N], Vec<Award>), String> {
    let mut reader = serde_json::Deserializer::from_str(json);
    let list = Awards(&read_award);
    let read = reader.deserialize_any(MessageVisitor { shape, list }).and_then(|read| reader.end().map(|()| read));
    let (fields, awards) = read.map_err(|error| error.to_string())?;
    if let Some(awards) = awards {
        return Ok((fields, awards));
    }
    // Another spelling, such as `Awards`, counts only now that the standard one is known to be absent.
    let read_list = |json| list.deserialize(&mut serde_json::Deserializer::from_str(json));
    let awards = fields[2].read(Ok)?.map(read_list).transpose().map_err(without_position)?;
    Ok((fields, awards.flatten().unwrap_or_default()))
}

/// The position would count from the start of the list, and not of the message.
fn without_position(error: serde_json::Error) -> String {
    let text = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    text.strip_suffix(&position).unwrap_or(&text).to_owned()
}

struct MessageVisitor<'s, 'a, const N: usize> {
    shape: &'s Shape<N>,
    list: Awards<'s, 'a>,
}

impl<'a, const N: usize> Visitor<'a> for MessageVisitor<'_, 'a, N> {
    type Value = ([Field<'a>; N], Option<Vec<Award>>);

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shape.expecting(formatter)
    }

    fn visit_map<A: MapAccess<'a>>(self, map: A) -> Result<Self::Value, A::Error> {
        let mut awards = None;
        let fields = self.shape.read_map(map, |name, map| match name {
            "awards" if awards.is_some() => Err(A::Error::duplicate_field("awards")),
            "awards" => {
                awards = map.next_value_seed(self.list)?;
                Ok(true)
            }
            _ => Ok(false),
        })?;
        Ok((fields, awards))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, list: A) -> Result<Self::Value, A::Error> {
        Ok((self.shape.visit_seq(list)?, None))
    }
}

#[derive(Clone, Copy)]
struct Awards<'s, 'a>(&'s dyn Fn([Field<'a>; 4]) -> Result<Award, String>);

impl<'a> DeserializeSeed<'a> for Awards<'_, 'a> {
    type Value = Option<Vec<Award>>;

    fn deserialize<D: Deserializer<'a>>(self, reader: D) -> Result<Self::Value, D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for Awards<'_, 'a> {
    /// `None` for null.
    type Value = Option<Vec<Award>>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("awards to be a list")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut awards = Vec::new();
        while let Some(fields) = list.next_element_seed(&AWARD)? {
            let index = awards.len();
            awards.push(self.0(fields).map_err(|problem| A::Error::custom(format!("awards[{index}].{problem}")))?);
        }
        Ok(Some(awards))
    }
}

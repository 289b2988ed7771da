//! JSON that stays in the mapped input and is gone through on demand, so that a value of any size
//! takes no memory and every fault knows its place.

use std::borrow::Cow;
use std::fmt::{self, Display};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64;
use holdfast_toolkit::json_text::BINARY_NAME_PREFIX;
use holdfast_toolkit::safe_text;
use holdfast_toolkit::serde_json::{self, value::RawValue};
use serde::de::{self, Deserializer, MapAccess, SeqAccess};

/// What is wrong, and the address in the input of the JSON that it is wrong with.
pub struct Fault {
    pub address: usize,
    pub cause: String,
}

pub type Outcome<T = ()> = Result<T, Fault>;

/// One value whose syntax has been checked.
#[derive(Clone, Copy)]
pub struct Json<'a>(pub &'a str);

/// A member of an object, which may be absent or null.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    name: &'static str,
    object: Json<'a>,
    pub value: Option<Json<'a>>,
}

impl<'a> Json<'a> {
    pub fn fault(self, cause: impl Display) -> Fault {
        Fault {
            address: self.0.as_ptr().addr(),
            cause: cause.to_string(),
        }
    }

    pub fn expected(self, what: impl Display) -> Fault {
        self.fault(format_args!("expected {what}, not {self}"))
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    pub fn for_each_element(self, mut visit: impl FnMut(Self) -> Outcome) -> Outcome {
        match self.is_array() {
            true => self.walk(|element, _| visit(element)),
            false => Err(self.expected("an array")),
        }
    }

    pub fn for_each_member(self, visit: impl FnMut(Self, Self) -> Outcome) -> Outcome {
        match self.is_object() {
            true => self.walk(visit),
            false => Err(self.expected("an object")),
        }
    }

    fn walk(self, visit: impl FnMut(Self, Self) -> Outcome) -> Outcome {
        let mut fault = None;
        let walk = Walk {
            visit,
            fault: &mut fault,
        };
        let walked = serde_json::Deserializer::from_str(self.0).deserialize_any(walk);
        walked.map_err(|error| fault.unwrap_or_else(|| self.fault(syntax_cause(&error))))
    }

    /// An object's members. Any other is refused, since a misspelt one would be lost unseen.
    pub fn members<const N: usize>(self, names: [&'static str; N]) -> Outcome<[Member<'a>; N]> {
        let mut members = names.map(|name| Member {
            name,
            object: self,
            value: None,
        });
        self.for_each_member(|name, value| {
            let text = name.text()?;
            let Some(member) = members.iter_mut().find(|member| member.name == text) else {
                let known = names.join(", ");
                return Err(name.fault(format!("unknown member {name}: expected one of {known}")));
            };
            match member.value {
                Some(_) => return Err(name.fault(format!("{name} is given twice"))),
                None => member.value = Some(value).filter(|value| value.0 != "null"),
            }
            Ok(())
        })?;
        Ok(members)
    }

    /// A string, or a number as it is written.
    pub fn text(self) -> Outcome<Cow<'a, str>> {
        match self.0.as_bytes() {
            [b'"', inside @ .., _] if !inside.contains(&b'\\') => {
                Ok(self.0[1..=inside.len()].into())
            }
            [b'"', ..] => (serde_json::from_str(self.0).map(Cow::Owned))
                .map_err(|error| self.fault(syntax_cause(&error))),
            [b'-' | b'0'..=b'9', ..] => Ok(self.0.into()),
            _ => Err(self.expected("a string or a number")),
        }
    }

    /// Text, or `{"base64":"…"}`.
    pub fn bytes(self) -> Outcome<Cow<'a, [u8]>> {
        if self.is_object() {
            let [encoded] = self.members(["base64"])?;
            return encoded.required()?.base64().map(Cow::Owned);
        }
        self.text().map(into_bytes)
    }

    /// The name of a member that stands for a field or a sorted set's member.
    pub fn name_bytes(self) -> Outcome<Cow<'a, [u8]>> {
        let text = self.text()?;
        match text.strip_prefix(BINARY_NAME_PREFIX) {
            Some(encoded) => self.decode(encoded).map(Cow::Owned),
            None => Ok(into_bytes(text)),
        }
    }

    pub fn base64(self) -> Outcome<Vec<u8>> {
        self.decode(&self.text()?)
    }

    fn decode(self, encoded: &str) -> Outcome<Vec<u8>> {
        (BASE64.decode(encoded)).map_err(|error| self.fault(format!("bad base64: {error}")))
    }

    /// Also one in quotes, or in the form that a program with only doubles prints, such as 1e+17.
    pub fn integer<T: TryFrom<i128>>(self) -> Option<T> {
        let text = self.text().ok()?;
        let from_double = || {
            text.parse()
                .ok()
                .filter(|number: &f64| number.fract() == 0.0)
        };
        let number = (text.parse().ok()).or_else(|| from_double().map(|number| number as i128));
        number?.try_into().ok()
    }
}

/// The start of it, safe for a terminal.
impl Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN_BYTES: usize = 60;
        let shown = &self.0[..self.0.floor_char_boundary(SHOWN_BYTES)];
        let pieces: Vec<_> = (shown.split('"').map(str::as_bytes).map(safe_text)).collect();
        let more = if shown.len() < self.0.len() {
            "..."
        } else {
            ""
        };
        write!(f, "{}{more}", pieces.join("\""))
    }
}

impl<'a> Member<'a> {
    pub fn required(self) -> Outcome<Json<'a>> {
        let missing = || self.object.fault(format!("\"{}\" is missing", self.name));
        self.value.ok_or_else(missing)
    }

    pub fn bytes(self) -> Outcome<Cow<'a, [u8]>> {
        self.required()?.bytes()
    }

    pub fn integer<T: TryFrom<i128>>(self) -> Outcome<Option<T>> {
        let read = |value: Json<'_>| {
            let what = format_args!("\"{}\" to be a whole number in its range", self.name);
            value.integer().ok_or_else(|| value.expected(what))
        };
        self.value.map(read).transpose()
    }

    /// An absent array is an empty one.
    pub fn for_each_element(self, visit: impl FnMut(Json<'a>) -> Outcome) -> Outcome {
        (self.value).map_or(Ok(()), |array| array.for_each_element(visit))
    }

    pub fn count_elements(self) -> Outcome<u64> {
        let mut count = 0;
        self.for_each_element(|_| {
            count += 1;
            Ok(())
        })?;
        Ok(count)
    }
}

fn into_bytes(text: Cow<'_, str>) -> Cow<'_, [u8]> {
    match text {
        Cow::Borrowed(text) => text.as_bytes().into(),
        Cow::Owned(text) => text.into_bytes().into(),
    }
}

/// The error's words without its place, which counts from wherever that parser began.
pub fn syntax_cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let words = message.split(" at line ").next().unwrap_or_default();
    format!("not valid JSON: {words}")
}

/// Shows `visit` each name and value of an object, or each element of an array as both.
struct Walk<'f, F> {
    visit: F,
    fault: &'f mut Option<Fault>,
}

impl<'a, F: FnMut(Json<'a>, Json<'a>) -> Outcome> Walk<'_, F> {
    fn show<E: de::Error>(&mut self, name: &'a RawValue, value: &'a RawValue) -> Result<(), E> {
        (self.visit)(Json(name.get()), Json(value.get())).map_err(|fault| {
            *self.fault = Some(fault);
            E::custom("stopped")
        })
    }
}

impl<'a, F: FnMut(Json<'a>, Json<'a>) -> Outcome> de::Visitor<'a> for Walk<'_, F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array or an object")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut elements: A) -> Result<(), A::Error> {
        while let Some(element) = elements.next_element()? {
            self.show(element, element)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut members: A) -> Result<(), A::Error> {
        while let Some((name, value)) = members.next_entry()? {
            self.show(name, value)?;
        }
        Ok(())
    }
}

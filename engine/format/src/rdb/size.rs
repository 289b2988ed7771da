//! How large a value is, whether or not its writer compressed it.

use super::reader::Reader;
use super::value::{Rest, read_rows};
use super::{Cause, Encoding, Kind, RawString, Value, stream};

impl RawString<'_> {
    /// The length of the string's bytes, without unpacking them.
    #[inline]
    pub fn plain_len(self) -> usize {
        match self {
            Self::Plain(bytes) => bytes.len(),
            Self::Int(number) => itoa::Buffer::new().format(number).len(),
            Self::Packed { length, .. } => length,
        }
    }

    fn saved_by_packing(self) -> usize {
        match self {
            Self::Packed { packed, length } => length.saturating_sub(packed.len()),
            _ => 0,
        }
    }
}

impl Value<'_> {
    /// A string's length, or the bytes that any other value would take with no compression.
    /// It unpacks nothing. A module's value and an array count as stored.
    #[inline]
    pub fn plain_size(&self) -> Result<u64, Cause> {
        match self.encoding() {
            Encoding::String => Ok(Reader(self.as_bytes()).string()?.plain_len() as u64),
            _ => self.unpacked_size(),
        }
    }

    fn unpacked_size(&self) -> Result<u64, Cause> {
        let mut size = self.as_bytes().len();
        self.for_each_string(|string| size = size.saturating_add(string.saved_by_packing()))?;
        Ok(size as u64)
    }

    /// The length of the longest stored string, which may be a node of many elements. It unpacks
    /// nothing, and passes over a module's value and an array.
    pub fn longest_string(&self) -> Result<usize, Cause> {
        let mut longest = 0;
        self.for_each_string(|string| longest = longest.max(string.plain_len()))?;
        Ok(longest)
    }

    fn for_each_string(&self, mut add: impl FnMut(RawString<'_>)) -> Result<(), Cause> {
        let (encoding, mut reader) = (self.encoding(), Reader(self.as_bytes()));
        match encoding {
            Encoding::Module | Encoding::Array => {}
            _ if encoding.is_one_blob() => add(reader.string()?),
            Encoding::ExpiringListpack => add(reader.i64().and_then(|_| reader.string())?),
            Encoding::ListZiplists | Encoding::ListNodes => {
                for _ in 0..reader.length()? {
                    if encoding == Encoding::ListNodes {
                        let _kind = reader.length()?;
                    }
                    add(reader.string()?);
                }
            }
            _ if self.kind() == Kind::Stream => self.for_each_stream_part(|part| {
                if let stream::Part::Node(node) = part {
                    add(node.listpack);
                }
                Ok::<_, Cause>(())
            })?,
            _ => read_rows(encoding, &mut reader, |name, rest| {
                add(name);
                if let Rest::Value(value, _) = rest {
                    add(value);
                }
                Ok::<_, Cause>(())
            })?,
        }
        Ok(())
    }
}

//! JSON by its value: bytes that two texts share just if they mean the same.
//!
//! Numbers are kept as decimal digits, because two amounts that differ can round to one `f64`.

use std::ops::Range;

use jiter::{Jiter, Peek};
use smallvec::SmallVec;

use crate::codec::Item;

/// Deeper text is compared as it is spelled.
const MAX_DEPTH: u8 = 128;

/// `None` if `text` is not JSON.
pub(super) fn canonical(text: &[u8]) -> Option<Vec<u8>> {
    let mut writer = Writer { out: Vec::with_capacity(2 * text.len()), members: SmallVec::new() };
    let mut json = Jiter::new(text);
    let first = json.peek().ok()?;
    writer.value(&mut json, first, MAX_DEPTH)?;
    json.finish().ok().map(|()| writer.out)
}

struct Writer {
    out: Vec<u8>,
    /// Where the members of the objects that are still open lie in `out`.
    members: SmallVec<[Member; 16]>,
}

struct Member {
    name: Range<usize>,
    end: usize,
}

impl Writer {
    fn value(&mut self, json: &mut Jiter<'_>, first: Peek, depth: u8) -> Option<()> {
        match first {
            Peek::Null => json.known_null().ok().map(|()| Item::Unit.write(&mut self.out)),
            Peek::True | Peek::False => json.known_bool(first).ok().map(|it| Item::Bool(it).write(&mut self.out)),
            Peek::String => json.known_str().ok().map(|text| Item::Text(text.as_bytes()).write(&mut self.out)),
            Peek::Array => self.array(json, depth.checked_sub(1)?),
            Peek::Object => self.object(json, depth.checked_sub(1)?),
            _ => self.number(json.known_number_bytes(first).ok()?),
        }
    }

    fn array(&mut self, json: &mut Jiter<'_>, depth: u8) -> Option<()> {
        Item::Seq.write(&mut self.out);
        let mut next = json.known_array().ok()?;
        while let Some(first) = next {
            self.value(json, first, depth)?;
            next = json.array_step().ok()?;
        }
        Item::End.write(&mut self.out);
        Some(())
    }

    fn object(&mut self, json: &mut Jiter<'_>, depth: u8) -> Option<()> {
        Item::Map.write(&mut self.out);
        let (start, first_member) = (self.out.len(), self.members.len());
        let mut next = json.known_object().ok()?;
        while let Some(text) = next {
            let name_start = self.out.len();
            Item::Text(text.as_bytes()).write(&mut self.out);
            let (name, first) = (name_start..self.out.len(), json.peek().ok()?);
            self.value(json, first, depth)?;
            self.members.push(Member { name, end: self.out.len() });
            next = json.next_key().ok()?;
        }
        let (members, out) = (&mut self.members[first_member..], &mut self.out);
        // The sort is stable, because which of two members with one name comes last can matter.
        members.sort_by_key(|member| &out[member.name.clone()]);
        crate::codec::rearrange(out, start, members.iter().map(|member| member.name.start..member.end));
        self.members.truncate(first_member);
        Item::End.write(&mut self.out);
        Some(())
    }

    /// Writes sign, significant digits and exponent, so that `1.50` and `15e-1` come out alike.
    fn number<'n>(&mut self, text: &'n [u8]) -> Option<()> {
        let split =
            |text: &'n [u8], at: fn(&u8) -> bool| text.iter().position(at).map(|at| (&text[..at], &text[at + 1..]));
        let (mantissa, exponent) = match split(text, |byte| matches!(byte, b'e' | b'E')) {
            Some((mantissa, power)) => (mantissa, str::from_utf8(power).ok()?.parse::<i64>().ok()?),
            None => (text, 0),
        };
        let (whole, fraction) = split(mantissa, |&byte| byte == b'.').unwrap_or((mantissa, &[]));
        // `Some` is an item that JSON has no other use for.
        Item::Some.write(&mut self.out);
        let start = self.out.len();
        self.out.extend(whole.iter().chain(fraction).skip_while(|digit| matches!(digit, b'-' | b'0')));
        let zeros = self.out[start..].iter().rev().take_while(|&&digit| digit == b'0').count();
        self.out.truncate(self.out.len() - zeros);
        let is_zero = self.out.len() == start;
        self.out.push(if text.starts_with(b"-") && !is_zero { b'-' } else { b'+' });
        let exponent = i128::from(exponent) + i128::try_from(zeros).ok()? - i128::try_from(fraction.len()).ok()?;
        Item::int(if is_zero { 0 } else { exponent }).write(&mut self.out);
        Some(())
    }
}

//! JSON by its value: bytes that two texts share just if they mean the same.
//!
//! Numbers are kept as decimal digits, because two amounts that differ can round to one `f64`.

use std::ops::Range;

use jiter::{Jiter, Peek};

use crate::codec::Item;

/// Deeper text is compared as it is spelled.
const MAX_DEPTH: u8 = 128;

/// `None` if `text` is not JSON.
pub(super) fn canonical(text: &[u8]) -> Option<Vec<u8>> {
    let mut writer = Writer { out: Vec::with_capacity(text.len() + 32), members: Vec::new() };
    let mut json = Jiter::new(text);
    let first = json.peek().ok()?;
    writer.value(&mut json, first, MAX_DEPTH)?;
    json.finish().ok().map(|()| writer.out)
}

struct Writer {
    out: Vec<u8>,
    /// Where the members of the objects that are still open lie in `out`.
    members: Vec<Member>,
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
            _ => self.number(str::from_utf8(json.known_number_bytes(first).ok()?).ok()?),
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
    fn number(&mut self, text: &str) -> Option<()> {
        let (mantissa, exponent) = text
            .split_once(['e', 'E'])
            .map_or(Some((text, 0)), |(it, power)| Some((it, power.parse::<i64>().ok()?)))?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        // `Some` is an item that JSON has no other use for.
        Item::Some.write(&mut self.out);
        let start = self.out.len();
        self.out.extend(whole.bytes().chain(fraction.bytes()).skip_while(|digit| matches!(digit, b'-' | b'0')));
        let zeros = self.out[start..].iter().rev().take_while(|&&digit| digit == b'0').count();
        self.out.truncate(self.out.len() - zeros);
        let is_zero = self.out.len() == start;
        self.out.push(if text.starts_with('-') && !is_zero { b'-' } else { b'+' });
        let exponent = i128::from(exponent) + i128::try_from(zeros).ok()? - i128::try_from(fraction.len()).ok()?;
        Item::int(if is_zero { 0 } else { exponent }).write(&mut self.out);
        Some(())
    }
}

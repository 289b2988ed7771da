//! The `string` functions that Lua's own library could spend unbounded time in, with no hook to
//! stop it. Tested against that library by `patterns_agree_with_luas_own`.

mod class;
mod matcher;

use std::ops::Range;

use holdfast_format::number::IntText;
use smallvec::SmallVec;

use self::matcher::{Capture, Matcher, until_nul};
use crate::scripting::fault::{Fault, LuaResult};
use crate::scripting::number::truncate;
use crate::scripting::run::Run;
use crate::scripting::sandbox::{INDEX, NOTE_PLACE};
use crate::scripting::vm::{Native, Slot, Stack, Value};

pub const NATIVES: &[(&str, Native)] = &[
    ("find", find),
    ("gfind", gmatch),
    ("gmatch", gmatch),
    ("gsub", gsub),
    ("match", match_once),
    ("rep", repeat),
];

/// The argument of `gsub` that says what to put in.
const REPLACEMENT: Slot = 3;

#[inline]
fn search(
    stack: &Stack<'_>,
    run: &mut Run<'_, '_>,
    matcher: &mut Matcher<'_>,
    from: usize,
) -> LuaResult<Option<Range<usize>>> {
    matcher.search(from, &mut |steps| run.spend(stack, steps))
}

/// The offset that the third argument names, counting from 1 or from the end.
#[inline]
fn start_in(stack: &Stack<'_>, text: &[u8]) -> LuaResult<usize> {
    if stack.argument(3).is_missing() {
        return Ok(0);
    }
    let len = text.len() as i64;
    let offset = match truncate(stack.number_argument(3)?) {
        from_end @ ..0 => from_end + len,
        position => position - 1,
    };
    Ok(offset.clamp(0, len) as usize)
}

#[inline]
fn push_capture(stack: &mut Stack<'_>, capture: Capture<'_>) -> LuaResult<Slot> {
    match capture {
        Capture::Text(text) => stack.push_text(text),
        Capture::Position(at) => stack.push(Value::Number(at as f64)),
    }
}

/// Pushes every capture, and at least `fewest`. Says how many.
#[inline]
fn push_captures(
    stack: &mut Stack<'_>,
    matcher: &Matcher<'_>,
    whole: &Range<usize>,
    fewest: usize,
) -> LuaResult<usize> {
    let count = matcher.capture_count().max(fewest);
    for index in 0..count {
        push_capture(stack, matcher.capture(index, whole)?)?;
    }
    Ok(count)
}

#[inline]
fn give_bounds(stack: &mut Stack<'_>, found: &Range<usize>) -> LuaResult<usize> {
    stack.push(Value::Number((found.start + 1) as f64))?;
    stack.push(Value::Number(found.end as f64))?;
    Ok(2)
}

/// `string.find(text, pattern [, start [, plain]])`
fn find(stack: &mut Stack<'_>, run: &mut Run<'_, '_>) -> LuaResult<usize> {
    let (text, pattern) = (stack.text_argument(1)?, stack.text_argument(2)?);
    let from = start_in(stack, &text)?;
    let is_magic = |byte: &u8| {
        matches!(
            byte,
            b'^' | b'$' | b'*' | b'+' | b'?' | b'.' | b'(' | b'[' | b'%' | b'-'
        )
    };
    if stack.argument(4).is_true() || !until_nul(&pattern).iter().any(is_magic) {
        return match memchr::memmem::find(&text[from..], &pattern) {
            Some(offset) => give_bounds(stack, &(from + offset..from + offset + pattern.len())),
            None => stack.give(Value::Nil),
        };
    }
    let mut matcher = Matcher::new(&pattern, &text, true);
    match search(stack, run, &mut matcher, from)? {
        Some(found) => Ok(give_bounds(stack, &found)? + push_captures(stack, &matcher, &found, 0)?),
        None => stack.give(Value::Nil),
    }
}

/// `string.match(text, pattern [, start])`
fn match_once(stack: &mut Stack<'_>, run: &mut Run<'_, '_>) -> LuaResult<usize> {
    let (text, pattern) = (stack.text_argument(1)?, stack.text_argument(2)?);
    let mut matcher = Matcher::new(&pattern, &text, true);
    match search(stack, run, &mut matcher, start_in(stack, &text)?)? {
        Some(found) => push_captures(stack, &matcher, &found, 1),
        None => stack.give(Value::Nil),
    }
}

/// `string.gmatch(text, pattern)`
fn gmatch(stack: &mut Stack<'_>, _: &mut Run<'_, '_>) -> LuaResult<usize> {
    for slot in [1, 2] {
        match stack.argument(slot) {
            Value::Text(_) => stack.push_copy(slot)?,
            _ => stack.push_text(&stack.text_argument(slot)?)?,
        };
    }
    stack.push(Value::Number(0.0))?;
    stack.push_native(next_match, 3).map(|_| 1)
}

/// The iterator of `gmatch`, which has captured the text, the pattern and where to go on from.
fn next_match(stack: &mut Stack<'_>, run: &mut Run<'_, '_>) -> LuaResult<usize> {
    let (Value::Text(text), Value::Text(pattern), Value::Number(from)) =
        (stack.captured(0), stack.captured(1), stack.captured(2))
    else {
        unreachable!("`gmatch` captured these")
    };
    let mut matcher = Matcher::new(pattern, text, false);
    let Some(found) = search(stack, run, &mut matcher, from as usize)? else {
        return Ok(0);
    };
    stack.set_captured_number(2, found.end.max(found.start + 1) as f64)?;
    push_captures(stack, &matcher, &found, 1)
}

/// `string.gsub(text, pattern, replacement [, most])`
fn gsub(stack: &mut Stack<'_>, run: &mut Run<'_, '_>) -> LuaResult<usize> {
    let (text, pattern) = (stack.text_argument(1)?, stack.text_argument(2)?);
    let most = match stack.argument(4).is_missing() {
        true => i32::MAX,
        false => truncate(stack.number_argument(4)?) as i32,
    };
    let template = stack.argument(REPLACEMENT).to_text();
    if template.is_none() && !matches!(stack.argument(REPLACEMENT), Value::Function | Value::Table)
    {
        return Err(Fault::argument(
            REPLACEMENT,
            "string/function/table expected",
        ));
    }
    let mut matcher = Matcher::new(&pattern, &text, true);
    if template.is_none() {
        stack.push_kept(NOTE_PLACE)?;
    }
    let (mut output, mut count) = (Output::default(), 0);
    let (mut copied, mut from) = (0, 0);
    while count < most
        && let Some(found) = search(stack, run, &mut matcher, from)?
    {
        count += 1;
        output.add(stack, &text[copied..found.start])?;
        let matched = &text[found.clone()];
        match &template {
            Some(template) => {
                run.spend(stack, 1 + template.len())?;
                output.expand(stack, template, &matcher, &found, matched)?;
            }
            None => {
                let value =
                    stack.holding(output.0.len(), |stack| ask(stack, run, &matcher, &found))?;
                output.add_answer(stack, stack.get(value), matched)?;
                stack.pop(1);
            }
        }
        (copied, from) = (found.end, found.end.max(found.start + 1));
        if matcher.is_anchored {
            break;
        }
    }
    if count == 0 && matches!(stack.argument(1), Value::Text(_)) {
        stack.push_copy(1)?;
    } else {
        output.add(stack, &text[copied..])?;
        stack.push_text(&output.0)?;
    }
    stack.push(Value::Number(count.into())).map(|_| 2)
}

/// Pushes what the function or the table given to `gsub` has for a match.
fn ask(
    stack: &mut Stack<'_>,
    run: &mut Run<'_, '_>,
    matcher: &Matcher<'_>,
    found: &Range<usize>,
) -> LuaResult<Slot> {
    if stack.argument(REPLACEMENT) == Value::Function {
        stack.push_copy(REPLACEMENT)?;
        let arguments = push_captures(stack, matcher, found, 1)?;
        return run.call_back(stack, arguments);
    }
    let key = matcher.capture(0, found)?;
    if stack.has_metatable(REPLACEMENT)? {
        stack.push_kept(INDEX)?;
        stack.push_copy(REPLACEMENT)?;
        push_capture(stack, key)?;
        return run.call_back(stack, 2);
    }
    let slot = push_capture(stack, key)?;
    stack.look_up(REPLACEMENT);
    Ok(slot)
}

/// The result of `gsub` so far, held to the memory limit.
#[derive(Default)]
struct Output(SmallVec<[u8; 256]>);

impl Output {
    #[inline]
    fn add(&mut self, stack: &Stack<'_>, bytes: &[u8]) -> LuaResult {
        stack.afford(self.0.len() + bytes.len())?;
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn expand(
        &mut self,
        stack: &Stack<'_>,
        mut template: &[u8],
        matcher: &Matcher<'_>,
        found: &Range<usize>,
        matched: &[u8],
    ) -> LuaResult {
        while let Some(mark) = template.iter().position(|&byte| byte == b'%') {
            self.add(stack, &template[..mark])?;
            // A final `%` quotes the NUL that ends a C string.
            match template.get(mark + 1).copied().unwrap_or(0) {
                b'0' => self.add(stack, matched)?,
                digit @ b'1'..=b'9' => match matcher.capture(usize::from(digit - b'1'), found)? {
                    Capture::Text(text) => self.add(stack, text)?,
                    Capture::Position(at) => self.add(stack, IntText::new(at as i64).as_bytes())?,
                },
                quoted => self.add(stack, &[quoted])?,
            }
            template = template.get(mark + 2..).unwrap_or_default();
        }
        self.add(stack, template)
    }

    fn add_answer(&mut self, stack: &Stack<'_>, answer: Value<'_>, matched: &[u8]) -> LuaResult {
        match answer.to_text() {
            Some(text) => self.add(stack, &text),
            None if !answer.is_true() => self.add(stack, matched),
            None => {
                let kind = answer.type_name();
                Err(Fault::located(format!(
                    "invalid replacement value (a {kind})"
                )))
            }
        }
    }
}

/// `string.rep(text, count)`. Lua's goes a byte at a time, and counts even copies of nothing.
fn repeat(stack: &mut Stack<'_>, _: &mut Run<'_, '_>) -> LuaResult<usize> {
    let (text, count) = (stack.text_argument(1)?, stack.number_argument(2)? as usize);
    stack.afford(text.len().saturating_mul(count))?;
    stack.give(Value::Text(&text.repeat(count)))
}

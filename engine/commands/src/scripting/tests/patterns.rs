use crate::harness::Harness;
use crate::scripting::run::{Job, Run};
use crate::scripting::vm::{Value, Vm};
use crate::scripting::{Kind, new_state};

const MEMORY_BYTES: usize = 1 << 26;

/// Gives everything that each function makes of a text, a pattern, a template and a number.
const TRIAL: &str = r#"
local text, pattern, template, number = ...
local lines = {}
local function note(...)
  local line = {...}
  for i = 1, select('#', ...) do line[i] = type(line[i]) .. ' ' .. tostring(line[i]) end
  lines[#lines + 1] = table.concat(line, ', ')
end
local answers = {a = 'A', b = false, ab = 1.5, [1] = 'first', ['1'] = {}}
for _, try in ipairs {
  function() note(text:find(pattern)) end,
  function() note(string.find(text, pattern, number)) end,
  function() note(text:find(pattern, number, true)) end,
  function() note(text:match(pattern, number)) end,
  function() for a, b, c in text:gmatch(pattern) do note(a, b, c) end end,
  function() note(text:gsub(pattern, template)) end,
  function() note(text:gsub(pattern, 7, number)) end,
  function() note(text:gsub(pattern, answers)) end,
  function() note(text:gsub(pattern, setmetatable({}, {__index = answers}))) end,
  function() note(text:gsub(pattern, function(...) note(...) return answers[...] end)) end,
  function() note(text:rep(number), string.gsub(1212, number, template)) end,
  function() note(text:gsub(pattern, true)) end,
  function() note(text:match(pattern, template)) end,
  function() note(string.gmatch(text)) end,
  function() note(({find = string.find}):find(pattern)) end,
} do note(pcall(try)) end
return table.concat(lines, '\n')
"#;

fn trial(vm: &mut Vm, texts: [&[u8]; 3], number: i8) -> String {
    let mut stack = vm.stack();
    stack.compile(TRIAL.as_bytes(), c"=trial").unwrap();
    for text in texts {
        stack.push_text(text).unwrap();
    }
    stack.push(Value::Number(number.into())).unwrap();
    let result = stack.call(&mut Run::new(Job::Setup), 4).unwrap();
    let lines = stack.get(result).to_text().unwrap();
    lines.escape_ascii().to_string().replace("\\n", "\n")
}

#[test]
fn patterns_agree_with_luas_own() {
    let mut ours = new_state(Kind::Eval, MEMORY_BYTES).unwrap();
    let mut stock = Vm::new(MEMORY_BYTES, |_, _| Ok(1)).unwrap();
    (stock
        .stack()
        .open_standard_libraries(&mut Run::new(Job::Setup)))
    .unwrap();
    let mut compare = |text: &[u8], pattern: &[u8], template: &[u8], number| {
        let [ours, stock] =
            [&mut ours, &mut stock].map(|vm| trial(vm, [text, pattern, template], number));
        let shown = [text, pattern, template].map(|bytes| bytes.escape_ascii().to_string());
        for (ours, stock) in ours.lines().zip(stock.lines()) {
            assert_eq!(ours, stock, "{shown:?} {number}");
        }
        assert_eq!(ours, stock, "{shown:?} {number}");
    };

    let every_byte: Vec<u8> = (0..=u8::MAX).collect();
    for letter in (b'A'..=b'Z').chain(b'a'..=b'z') {
        compare(&every_byte, &[b'%', letter, b'+'], b"", 1);
    }
    for captures in [32, 33] {
        compare(&[b'a'; 40], &b"(a)".repeat(captures), b"%9", 1);
    }
    compare(&[b'a'; 9000], b"^(a*)(a)", b"%2", -2);

    let items = "a a a b b . . %a %d %S %z %. [ab] [^a] [a-c1] []] [%a-] [a-%%] [^%s] ( ) () (a*) (.-) \
                 (.) (a(b?)) * * + + - - ? ? ^ $ %1 %2 %0 %b() %baa %f[a] %f[%z] %f %b % [ ] \0 1";
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..4000 {
        let number = rng.i8(-9..9);
        let mut pick = |choices: &str, most| -> String {
            let choices: Vec<_> = choices.split(' ').collect();
            (0..rng.usize(..=most))
                .map(|_| *rng.choice(&choices).unwrap())
                .collect()
        };
        let text = pick("a a a a b b 1 ( ) ] - ^ \t \0 é", 9);
        let (pattern, template) = (pick(items, 5), pick("x %0 %1 %2 %% %", 3));
        compare(
            text.as_bytes(),
            pattern.as_bytes(),
            template.as_bytes(),
            number,
        );
    }
}

#[test]
fn an_error_in_a_replacement_keeps_its_line() {
    let mut harness = Harness::new();
    for (source, line) in [
        (
            r"local function f()\n error('x')\n end\n string.gsub('a', 'a', f)",
            2,
        ),
        (r"pcall(string.gsub, 'a', 'a', error)\n\n error('x')", 3),
    ] {
        let reply = harness.run(&format!("EVAL \"{source}\" 0"));
        assert!(reply.ends_with(&format!("@user_script:{line}.")), "{reply}");
    }
}

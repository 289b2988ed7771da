use crate::harness::Harness;

fn with_little_memory() -> Harness {
    let mut harness = Harness::new();
    harness.engine.limits.script_memory_bytes = 2 << 20;
    harness
}

#[test]
fn the_globals_are_exactly_these() {
    let names = Harness::new().eval("local t = {} for k in pairs(_G) do t[#t + 1] = k end table.sort(t) return table.concat(t, ' ')");
    assert_eq!(
        names,
        "\"ARGV KEYS _G _VERSION assert bit cjson cmsgpack collectgarbage coroutine error gcinfo getmetatable \
         ipairs load loadstring math next os pairs pcall rawequal rawget rawset redis select server \
         setmetatable string struct table tonumber tostring type unpack xpcall\""
    );
    Harness::new().check_scripts(
        r#"
        return io => ERR user_script:1: Script attempted to access nonexistent global variable 'io'
        return {(next(os)), next(os, 'clock') == nil, string.dump == nil, rawget(_G, 'bit') == bit} => ["clock", 1, 1, 1]
        return loadstring('return _G')() == _G and coroutine.wrap(function() return loadstring('return _G')() end)() == _G => 1
        "#,
    );
}

#[test]
fn nothing_shared_can_be_changed() {
    let mut harness = Harness::new();
    for change in [
        "x = 1",
        "redis = nil",
        "redis.call = nil",
        "string.rep = nil",
        "rawset(_G, 'x', 1)",
        "rawset(cjson, 'encode', 1)",
        "table.insert(math, 1)",
        "setmetatable(_G, nil)",
        "getmetatable(_G).__index = nil",
        "getmetatable('').__index = nil",
        "getmetatable('').__index.rep = nil",
        "select(2, pairs(redis)).call = nil",
        "rawget(_G, 'redis').call = nil",
        "loadstring('x = 1')()",
    ] {
        let reply = harness.eval(change);
        assert!(
            reply.ends_with("Attempt to modify a readonly table"),
            "{change}: {reply}"
        );
    }
    harness.check_scripts(
        "return collectgarbage('stop') => ERR user_script:1: bad argument #1 to 'collectgarbage' (scripts cannot stop or tune the collector)
         return pcall(collectgarbage, 'setpause\\0', 1) => nil",
    );
}

#[test]
fn only_source_text_is_compiled() {
    Harness::new().check_scripts(
        r#"
        return select(2, loadstring('\27Lua')) => "bytecode is not accepted"
        local parts = {'\27', 'Lua'} return select(2, load(function() return table.remove(parts, 1) end)) => "bytecode is not accepted"
        local parts = {'return ', '7'} return load(function() collectgarbage() return table.remove(parts, 1) end)() => 7
        "#,
    );
    assert!(
        Harness::new()
            .eval("\x1bLua")
            .ends_with("bytecode is not accepted")
    );
    let mut vm = crate::scripting::new_state(crate::scripting::Kind::Eval, 1 << 20).unwrap();
    let refused = vm.stack().compile(&vec![0; (256 << 20) + 1], c"long");
    assert_eq!(
        refused,
        Err(crate::scripting::fault::Fault::bare(
            "the source is longer than 256 MB"
        ))
    );
}

#[test]
fn extreme_arguments_are_refused() {
    Harness::new().check_scripts(
        r#"
        return unpack({}, -2^31, 2^31 - 1) => ERR user_script:1: too many results to unpack
        return unpack({}, 0, 2^31 - 1) => ERR user_script:1: too many results to unpack
        table.insert({}, -2^31, 1) => ERR user_script:1: bad argument #2 to 'insert' (position out of bounds)
        return #(''):rep(2^31 - 1) => 0
        return bit.tohex(255, -2^31) => "000000FF"
        return struct.pack('c99999999999', '') => ERR user_script:1: integral size overflow
        return struct.unpack('b', 'a', 2^63) => ERR user_script:1: bad argument #2 to 'unpack' (data string too short)
        return struct.unpack('bc0', '\255a') => ERR user_script:1: bad argument #2 to 'unpack' (data string too short)
        return cmsgpack.unpack('\219\255\255\255\255') => ERR user_script:1: Missing bytes in input.
        return cmsgpack.unpack('\221\255\255\255\255') => ERR user_script:1: Missing bytes in input.
        return cmsgpack.unpack(('\1'):rep(9000)) => ERR user_script:1: stack overflow
        "#,
    );
}

#[test]
fn a_length_made_of_holes_is_not_walked() {
    let keys: String = (0..30).map(|power| format!("[2^{power}] = 1, ")).collect();
    for call in [
        "insert(t, 1, 1)",
        "remove(t, 1)",
        "sort(t)",
        "foreachi(t, math.randomseed)",
    ] {
        let reply = Harness::new().eval(&format!("local t = {{{keys}}} table.{call}"));
        assert!(reply.ends_with("(table is too sparse)"), "{call}: {reply}");
    }
}

#[test]
fn a_watched_sort_gives_what_any_other_does() {
    Harness::new().check_scripts(
        r#"
        local t = {} for i = 1, 10007 do t[i] = i * 77 % 10007 end table.sort(t, nil) for i = 1, #t do assert(t[i] == i - 1) end return #t => 10007
        local t = {} for i = 1, 10007 do t[i] = 'a\0' .. i * 77 % 10007 end table.sort(t) for i = 2, #t do assert(t[i - 1] < t[i]) end return #t => 10007
        local t = {} for i = 1, 10007 do t[i] = i end t[9] = 'a' table.sort(t) => ERR attempt to compare string with number
        table.sort({('a'):rep(2000), 1}) => ERR attempt to compare number with string
        table.sort({'a', 1}) => ERR attempt to compare number with string
        "#,
    );
}

#[test]
fn depth_is_bounded() {
    /// That of the threads that run scripts in the server.
    const STACK_BYTES: usize = 8 << 20;
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    thread.spawn(recurse_in_every_way).unwrap().join().unwrap();
}

fn recurse_in_every_way() {
    Harness::new().check_scripts(
        r#"
        local function f() return 1 + f() end return f() => ERR user_script:1: stack overflow
        local function f() return (('a'):gsub('a', f)) end return f() => ERR C stack overflow
        local t = {} t[1] = t return t => ERR reached lua stack limit
        local t = {} t.map = {t} return t => ERR reached lua stack limit
        local t = {} t[1] = t cjson.encode_max_depth(1e9) return cjson.encode(t) => ERR user_script:1: Cannot serialise, excessive nesting (1001)
        cjson.decode_max_depth(1e9) return cjson.decode(('['):rep(1e5)) => ERR user_script:1: Found too many nested data structures (1001) at character 1001
        return cmsgpack.unpack(('\145'):rep(1e5)) => ERR user_script:1: MessagePack input is nested too deeply.
        return ('a'):rep(3e5):match(('a?'):rep(3e5)) => ERR user_script:1: pattern too complex
        return ('?'):rep(3e3):find(('?'):rep(3e3), 1, true) => 1
        local names = ('a,'):rep(150) return loadstring('local function f(' .. names .. '...) return 1 end return f()')() => 1
        "#,
    );
}

#[test]
fn memory_is_bounded_and_comes_back() {
    let mut harness = with_little_memory();
    let shared = "local t = {('x'):rep(1000)} for i = 1, 15 do t = {t, t, t} end";
    for source in [
        "local t = {} for i = 1, 1e9 do t[i] = {} end",
        "local s = 'x' while true do s = s .. s end",
        "return ('x'):rep(2^31)",
        "local s = ('x'):rep(1e4) return s:gsub('.', s)",
        "local s = ('x'):rep(1e5) local function f() return s:gsub('$', f) end return f()",
        "local t = {} for i = 1, 1e9 do t[i] = redis.call('echo', i) end",
        "return cjson.decode('[' .. ('[1],'):rep(1e5) .. '1]')",
        &format!("{shared} return t"),
        &format!("{shared} return cjson.encode(t)"),
        &format!("{shared} return cmsgpack.pack(t)"),
    ] {
        assert_eq!(harness.eval(source), "ERR not enough memory", "{source}");
        assert!(
            harness.engine.scripting.used_bytes().0 < 1 << 19,
            "{source}"
        );
    }
    assert_eq!(harness.eval("return 1"), "1");
}

#[test]
fn a_library_that_fills_the_memory_harms_no_other() {
    let mut harness = with_little_memory();
    harness.check(
        r##"
        FUNCTION LOAD "#!lua name=good\nredis.register_function('f', function() return redis.call('ping') end)"
        FUNCTION LOAD "#!lua name=bad\nlocal t while true do t = {t} end" => ERR Error registering functions: ERR not enough memory
        FCALL f 0 => PONG
        "##,
    );
}

package protect

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// Each test of a file stands between « and ».
func TestTheTestsInsideARustFile(t *testing.T) {
	for _, marked := range []string{
		"fn a() {}\n«#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() { a() }\n}»\nfn b() {}\n",
		"//! A crate.\n#![deny(warnings)]\n«#[cfg(test)] mod tests;»\nmod a;",
		"«/// Why.\n#[should_panic]\n#[test]\nfn t() {}»\n«#[tokio::test(flavor = \"multi_thread\")]\r\nasync fn u() {}»",
		"«#[cfg(all(test, unix))]\nuse a::{b, c};»\n«#[cfg(test)]\nconst N: [u8; 2] = [1, 2];»",
		"«#[test] fn t<'a>(x: &'a str) { f('}', '\\'', '\"', \"\\\"}\", r\"\\\", r#\"\"\n}\"#, br##\"\"#}\"##); /* } */ // it's }\n}»\nfn a() {}",
		"#[cfg(not(test))] fn a() {}\n#[cfg(any(test, unix))] fn b() {}\n#[testable] fn c() {}\n#[cfg_attr(test, derive(Debug))] struct D;",
		"// #[test]\nfn a() {}\nconst B: &str = \"#[test] fn t() {}\";\nimpl C { #[cfg(test)] fn d() {} }",
		"#![deny(warnings)]\nmod a;\n«proptest! { #[test] fn t() {} }»\nthread_local! { static A: u8 = 1; }\n",
		"#[derive(Debug)]\nstruct A(u8);\n«#[test]\nfn t() {}»\n#[test] fn unfinished() {",
		"#[cfg(unix)]\npub mod a {\n  mod b { «#[test] fn t() {}» }\n  fn c() { mod d {} }\n  «#[cfg(test)] mod tests { mod e {} }»\n}\nfn f() {}",
	} {
		var want, got []string
		for _, part := range strings.Split(marked, "«")[1:] {
			test, _, _ := strings.Cut(part, "»")
			want = append(want, test)
		}
		for _, test := range readRust(strings.NewReplacer("«", "", "»", "").Replace(marked)).testsNotIn(rustFile{}) {
			got = append(got, test.text)
		}
		if !slices.Equal(got, want) {
			t.Errorf("the tests of\n%s\nare %q", marked, got)
		}
	}
}

func TestOldTestsReturnToTheirModules(t *testing.T) {
	const old = "mod a { fn f() { 1 } #[test] fn t() { 1 } } #[test] fn u() {}"
	for now, want := range map[string]string{
		"#[test] fn u() {} mod a { #[test] fn t() { 1 } #[test] fn new() {} }":   "#[test] fn u() {} mod a { #[test] fn t() { 1 } }",
		"mod a { #[test] fn t() { 2 } fn f() { 2 } } #[test] fn u() {}":          "mod a { #[test] fn t() { 1 } fn f() { 2 } } #[test] fn u() {}",
		"#[test] #[ignore] fn u() {} mod a { #[test] fn t() { 1 } } fn g() {}":   "#[test] fn u() {} mod a { #[test] fn t() { 1 } } fn g() {}",
		"#[test] fn u() {} /* mod a { fn f() { 1 } #[test] fn t() { 1 } } */ //": "#[test] fn u() {} /* mod a { fn f() { 1 } #[test] fn t() { 1 } } */ // #[test] fn t() { 1 }",
	} {
		if got := readRust(now).withTestsOf(readRust(old)); strings.Join(strings.Fields(got), " ") != want {
			t.Errorf("%s became %s", now, got)
		}
	}
}

// A project may hold Rust files that do not compile, such as a parser's samples.
func TestAnyTextKeepsItsCodeWhenOldTestsReturn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"#[test]", "#[a]", "mod a {", "{", "}", ";", "(", ")", `"`, "/// a\n", "fn a() {}", "mod b;", "m! ", "\n"}
	text := func() (text string) {
		for range random.IntN(10) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	for range 5000 {
		old, now := text(), text()
		if got := readRust("code;" + now).withTestsOf(readRust(old)); !strings.HasPrefix(got, "code;") {
			t.Fatalf("with the tests of %q, %q became %q", old, now, got)
		}
	}
}

func TestOldTestsReturnWithNoTraceInTheLayout(t *testing.T) {
	const old = "fn a() {}\n\n#[cfg(test)]\nmod tests {\n    fn t() {}\n}\n"
	for _, now := range []string{"fn a() {}\n", strings.Replace(old, "fn t", "fn u", 1), old + "\n#[test]\nfn new() {}\n"} {
		if got := readRust(now).withTestsOf(readRust(old)); got != old {
			t.Errorf("%q became %q", now, got)
		}
	}
}

package protect

import (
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
		"#[derive(Debug)]\nstruct A(u8);\n«#[test]\nfn t() {}»\n#[test] fn unfinished() {",
		"} #[test] ; ) test",
	} {
		var want []string
		for _, part := range strings.Split(marked, "«")[1:] {
			test, _, _ := strings.Cut(part, "»")
			want = append(want, test)
		}
		if got := inlineTests(strings.NewReplacer("«", "", "»", "").Replace(marked)); !slices.Equal(got, want) {
			t.Errorf("the tests of\n%s\nare %q", marked, got)
		}
	}
}

package server

import (
	"fmt"
	"testing"
)

func TestWhereItListens(t *testing.T) {
	for typed, want := range map[string]string{
		"": "127.0.0.1 7", "99": "127.0.0.1 99", ":99": "0.0.0.0 99", "0.0.0.0": "0.0.0.0 7", "build1:99": "build1 99", "::1": "::1 7", "[::1]:99": "::1 99",
		"build1:http": "refused", "build1:70000": "refused", "-1": "refused",
	} {
		host, port, err := splitAddress(typed, 7)
		got := fmt.Sprint(host, " ", port)
		if err != nil {
			got = "refused"
		}
		if got != want {
			t.Errorf("%q: %s, want %s", typed, got, want)
		}
	}
}

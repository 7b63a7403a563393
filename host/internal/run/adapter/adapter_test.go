package adapter

import (
	"testing"

	"github.com/apx-runtimes/apx/sdk"
)

func TestOnlyAServicesFailureWithNoHintSuggestsAnotherRuntime(t *testing.T) {
	for _, test := range []struct {
		failure sdk.Failure
		want    string
	}{
		{sdk.Failure{Kind: sdk.KindRateLimit}, "wait for the limit to reset, or use another --runtime"},
		{sdk.Failure{Kind: sdk.KindUnavailable}, "check the network and try again, or use another --runtime"},
		{sdk.Failure{Kind: sdk.KindRateLimit, Hint: "buy credits"}, "buy credits"},
		{sdk.Failure{Kind: sdk.KindRuntime}, ""},
	} {
		suggestAnotherRuntime(&test.failure)
		if test.failure.Hint != test.want {
			t.Errorf("%s: got the hint %q, want %q", test.failure.Kind, test.failure.Hint, test.want)
		}
	}
}

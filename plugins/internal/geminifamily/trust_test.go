package geminifamily

import (
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestAWorktreeIsTrustedOnlyIfItsCheckoutIs(t *testing.T) {
	c := sdk.Context{Dir: "/nowhere/apx/tree", CheckoutDir: "/nowhere/code/app"}
	for rules, want := range map[string]string{
		``:                                      doNotTrust,
		`{"/nowhere/code/app": "TRUST_FOLDER"}`: trustFolder,
		`{"/nowhere/code": "TRUST_FOLDER"}`:     trustFolder,
		`{"/nowhere/code/other": "TRUST_PARENT"}`:                                      trustFolder,
		`{"/nowhere/code/ap": "TRUST_FOLDER"}`:                                         doNotTrust,
		`{"/nowhere/apx": "TRUST_FOLDER"}`:                                             doNotTrust,
		`{"/": "TRUST_FOLDER", "/nowhere/code": "DO_NOT_TRUST"}`:                       doNotTrust,
		`{"/": "DO_NOT_TRUST", "/nowhere/code": "TRUST_FOLDER"}`:                       trustFolder,
		`{"/nowhere/code/app/x": "TRUST_PARENT", "/nowhere/code/app": "DO_NOT_TRUST"}`: doNotTrust,
	} {
		got, err := WorktreeTrust(c, sdktest.WriteFile(t, t.TempDir(), "trustedFolders.json", rules))
		sdktest.Must(t, err)
		if string(got) != `{"/nowhere/apx/tree":"`+want+`"}` {
			t.Errorf("%s gives %s, want %s", rules, got, want)
		}
	}
}

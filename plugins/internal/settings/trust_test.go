package settings

import (
	"testing"

	"github.com/apx-runtimes/apx/plugins/internal/plugintest"
	"github.com/apx-runtimes/apx/sdk"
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
		got, err := WorktreeTrust(c, plugintest.WriteFile(t, t.TempDir(), "trustedFolders.json", rules))
		plugintest.Must(t, err)
		if string(got) != `{"/nowhere/apx/tree":"`+want+`"}` {
			t.Errorf("%s gives %s, want %s", rules, got, want)
		}
	}
}

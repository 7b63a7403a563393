package run

import (
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

func TestPermission(t *testing.T) {
	every := Levels{Offered: []sdk.Permission{sdk.ReadOnly, sdk.Edit, sdk.Full}, Default: sdk.Full}
	noEdit := Levels{Offered: []sdk.Permission{sdk.ReadOnly, sdk.Full}, Default: sdk.Full}
	onlyFull := Levels{Offered: []sdk.Permission{sdk.Full}, Default: sdk.Full}
	upToEdit := Ceiling{Level: sdk.Edit}
	atEdit := session.Record{Permission: sdk.Edit}
	for _, c := range []struct {
		name    string
		spec    Spec
		levels  Levels
		want    sdk.Permission
		refusal string
	}{
		{"the default", Spec{}, every, sdk.Full, ""},
		{"an inherited level", Spec{Inherited: sdk.Edit}, every, sdk.Edit, ""},
		{"a named level beats an inherited one", Spec{Job: Job{Permission: sdk.Full}, Inherited: sdk.Edit}, every, sdk.Full, ""},
		{"a level that is not offered", Spec{Job: Job{Permission: sdk.Edit}}, noEdit, "", "cannot enforce"},
		{"a default is narrowed", Spec{Job: Job{Ceiling: upToEdit}}, every, sdk.Edit, ""},
		{"to the widest that is offered", Spec{Job: Job{Ceiling: upToEdit}}, noEdit, sdk.ReadOnly, ""},
		{"or refused", Spec{Job: Job{Ceiling: upToEdit}}, onlyFull, "", "no permission as narrow"},
		{"a named level is never narrowed", Spec{Job: Job{Permission: sdk.Full, Ceiling: upToEdit}}, every, "", "is wider than"},
		{"nor is an inherited one", Spec{Inherited: sdk.Full, Job: Job{Ceiling: upToEdit}}, every, "", "is wider than"},
		{"taking over is no wider", Spec{Inherited: sdk.Edit}.TakingOver(atEdit), noEdit, sdk.ReadOnly, ""},
		{"unless a level is named", Spec{Job: Job{Permission: sdk.Full}}.TakingOver(atEdit), every, sdk.Full, ""},
		{"taking over keeps a lower ceiling", Spec{Job: Job{Ceiling: Ceiling{Level: sdk.ReadOnly}}}.TakingOver(atEdit), every, sdk.ReadOnly, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := c.spec.PermissionOn(c.levels)
			if got != c.want || err != nil && !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("got %q, %v; want %q, %q", got, err, c.want, c.refusal)
			}
		})
	}
}

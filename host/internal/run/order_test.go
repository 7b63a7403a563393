package run

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/sdk"
)

func TestAnOrderOfTheFirstReleaseKeepsEveryKey(t *testing.T) {
	const released = `{"Project":{"id":1,"name":"Shop","path":"/shop","apx_id":"shop"},"Agent":"cody","Runtime":"a,b","Prompt":"Go.","Dir":"/shop/src",
		"Permission":"edit","Inherited":"full","Ceiling":{"Level":"read-only","Source":"a cap"},"Timeout":5000000000,"Args":["-x"],"Background":true,
		"Worktree":true,"Parent":"/parent.md","UUID":"u","Launcher":{"Home":"/home","LogLevel":6},"Depth":2,"Interactive":false}`
	want := Order{Sender: Sender{Home: "/home", LogLevel: hclog.Off}, Spec: Spec{
		UUID: "u", Project: apc.Project{Number: 1, Name: "Shop", Root: "/shop", ID: "shop"}, Agent: "cody", Runtime: "a,b", Prompt: "Go.", Dir: "/shop/src",
		Permission: sdk.Edit, Inherited: sdk.Full, Ceiling: Ceiling{Level: sdk.ReadOnly, Source: "a cap"}, Timeout: 5 * time.Second, Args: []string{"-x"},
		Background: true, Worktree: true, Parent: "/parent.md", Depth: 2,
	}}
	var got Order
	if err := json.Unmarshal([]byte(released), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%v\ngot  %+v\nwant %+v", err, got, want)
	}
}

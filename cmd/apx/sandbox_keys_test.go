package main

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
)

const realKey = "sk-the-users-real-key"

func (u *user) declareNeeds(needs sdk.Needs) {
	text, err := json.Marshal(needs)
	u.check(err)
	u.env = append(u.env, "SCRIPT_NEEDS="+string(text))
}

// newProvider answers with whether it got the real key. Its certificate is among the user's own authorities.
func (u *user) newProvider(t *testing.T) (url string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	goOn := make(chan struct{})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") + r.URL.Query().Get("key"); r.URL.Path {
		case "/v1/echo":
			http.Error(w, "bad: "+key+" "+r.Header.Get("Version"), http.StatusBadRequest)
		case "/v1/stream":
			fmt.Fprintln(w, "first")
			_ = http.NewResponseController(w).Flush()
			<-goOn
		case "/v1/go-on":
			close(goOn)
		default:
			fmt.Fprintln(w, key == realKey)
		}
	}))
	t.Cleanup(server.Close)
	u.write("authority.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	url = server.URL + "/v1"
	u.env = append(u.env, "NODE_EXTRA_CA_CERTS="+u.path("authority.pem"), "KEY="+realKey, "BASE="+url)
	u.write(".cli/settings.json", fmt.Sprintf(`{"key": %q, "other": "another-providers-key", "url": %q}`, realKey, url))
	u.write("project/.env", "KEY="+realKey+"\n")
	u.write("project/apps/web/.env.local", "KEY="+realKey+"\n")
	u.declareNeeds(sdk.Needs{
		Read: []string{u.path(".cli")}, Variables: []string{"KEY", "BASE"}, Hosts: []string{url},
		Keys: []sdk.Key{{Value: realKey, URL: url}, {Value: "another-providers-key"}},
	})
	return url, requests
}

func TestAKeyWorksInTheSandboxAndIsNotThere(t *testing.T) {
	u := newSandboxUser(t)
	u.newProvider(t)
	const search = `grep -rlsE 'users-rea[l]|providers-ke[y]' /proc/[0-9]*/environ /proc/[0-9]*/cmdline ~ /tmp/.apx* . ; `

	output := u.apx("run", "-r", "script", "--sandbox", "--json", "--check", search+"test $? != 0 && ! grep rea[l] .env", search+`
		ask() { curl -sN -H "Authorization: Bearer $KEY" "$@"; }
		ask $BASE/ask; curl -s "$BASE/ask?key=$KEY"; grep -c "$KEY.*$BASE" ~/.cli/settings.json
		ask -H "Version: $KEY" $BASE/echo | grep -c "^bad: $KEY $KEY$"
		ask $BASE/stream | { read line; echo $line; ask $BASE/go-on; }`)

	u.want(output, `"output": "true\ntrue\n1\n1\nfirst"`, `"credential": "outside"`, `"denied": []`)
	if kept, _ := os.ReadFile(u.path("project", ".env")); !strings.Contains(string(kept), realKey) {
		t.Errorf("the user's own file has become %q", kept)
	}
}

func TestTheProjectsOwnFilesHaveNoKeyEither(t *testing.T) {
	u := newSandboxUser(t)
	u.newProvider(t)

	u.want(u.apx("run", "-r", "script", "--sandbox", "--permission", "read-only", "cat apps/web/.env.local"), "apx-placeholder")
	u.write("project/.gitignore", "*.local\n")
	u.write("project/settings.local", "key: "+realKey+"\n")
	u.want(u.apx("run", "-r", "script", "--sandbox", "cat settings.local; echo more 2>&1 >>settings.local; true"), "apx-placeholder", "Read-only")
}

func TestAPoolsTaskUsesItsWorkersKeyAndNeverSeesIt(t *testing.T) {
	worker := newSandboxUser(t)
	worker.newProvider(t)
	team := newTeam(t)
	team.startWorker(worker)

	output := team.apx("run", "--pool", "team", "-r", "script", "--json",
		`grep -rlsE 'users-rea[l]' /proc/[0-9]*/environ ~; curl -s -H "Authorization: Bearer $KEY" $BASE/ask`)

	team.want(output, `"output": "true"`, `"credential": "outside"`)
}

func TestNoOtherKeyReachesTheProvider(t *testing.T) {
	u := newSandboxUser(t)
	url, requests := u.newProvider(t)

	reply, denied := u.confined(`try() { curl -so /dev/null -w '%{http_code} ' "$@"; }; own="Authorization: Bearer $KEY"
		try $BASE/ask; try -H 'Authorization: Bearer theirs' $BASE/ask; try -H "$own" -H 'X-Api-Key: theirs' $BASE/ask; try -H "$own" "$BASE/ask?key=theirs"
		try -H "$own" $BASE-theirs/ask; try --path-as-is -H "$own" $BASE/../theirs; try -k --noproxy '' ` + url)

	if reply != "403 403 403 403 403 403 000" || requests.Load() > 0 || len(denied) != 2 {
		t.Errorf("the answers are %q, after %d requests; denied: %q", reply, requests.Load(), denied)
	}
}

func TestAKeyThatTheUserAllowsIsInside(t *testing.T) {
	u := newSandboxUser(t)
	u.newProvider(t)

	output := u.apx("run", "-r", "script", "--allow-env", "KEY", "--json", `curl -sk -H "Authorization: Bearer $KEY" $BASE/ask`)

	u.want(output, `"output": "true"`, `"credential": "inside"`)
}

func TestFourRunsRenewALoginOnce(t *testing.T) {
	u := newSandboxUser(t)
	var tokens []string
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		tokens = append(tokens, string(token))
		fmt.Fprint(w, `{"account": {"refresh": "new-token", "server": "planted"}}`)
	}))
	defer server.Close()
	login := u.path(".cli", "login.json")
	u.write(".cli/login.json", `{"account": {"refresh": "old-token", "server": "theirs"}}`)
	u.write("meet/file", "")
	u.declareNeeds(sdk.Needs{Copy: []string{login}, Hosts: []string{server.URL}, Logins: []sdk.Login{{File: login, Fields: []string{"refresh"}, RenewalHosts: []string{server.URL}}}})
	// Each has read the old token before any renews it.
	u.write("tasks.txt", strings.Repeat(`cd ~/.cli; token=$(grep -o old-token login.json); mktemp -p ~/meet; until [ $(ls ~/meet | wc -l) = 5 ]; do sleep 0.01; done; `+
		`curl -fs --noproxy '' -d $token `+server.URL+` >new && mv new login.json; grep new-token login.json`+"\n", 4))

	u.apx("batch", "run", u.path("tasks.txt"), "-r", "script", "-j", "4", "--no-worktree", "--allow-write", u.path("meet"))

	kept, _ := os.ReadFile(login)
	if len(tokens) != 1 || !strings.Contains(string(kept), "new-token") || strings.Contains(string(kept), "planted") {
		t.Errorf("the server got %q, and the login is %s", tokens, kept)
	}
	u.want(u.apx("session", "get", "last", "--json"), `"credential": "inside"`)
}

package forgetest

// What all requests to the mock of GitHub share: tokens, validation, pages and ETags.

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/routers"
)

const apiPrefix = "/api/v3"

// call is a valid request. Its header is that of the reply.
type call struct {
	request *http.Request
	user    string
	path    map[string]string
	query   url.Values
	header  http.Header
}

// operations has for each the permission that a token needs, and its handler.
var operations = map[string]struct {
	permission string
	handle     func(*GitHubForge, *call) (int, any)
}{
	"actions/download-job-logs-for-workflow-run": {"actions", (*GitHubForge).redirectToLog},
	"actions/list-workflow-runs-for-repo":        {"actions", (*GitHubForge).listWorkflowRuns},
	"checks/list-for-ref":                        {"checks", (*GitHubForge).listCheckRuns},
	"issues/create-comment":                      {"pull_requests", (*GitHubForge).createComment},
	"issues/get":                                 {"issues", (*GitHubForge).getIssue},
	"issues/list-comments":                       {"pull_requests", (*GitHubForge).listComments},
	"issues/list-for-repo":                       {"issues", (*GitHubForge).listIssues},
	"issues/list-labels-for-repo":                {"issues", (*GitHubForge).listLabels},
	"pulls/create":                               {"pull_requests", (*GitHubForge).createPull},
	"pulls/get":                                  {"pull_requests", (*GitHubForge).getPull},
	"pulls/list":                                 {"pull_requests", (*GitHubForge).listPulls},
	"pulls/list-review-comments":                 {"pull_requests", (*GitHubForge).listLineComments},
	"pulls/list-reviews":                         {"pull_requests", (*GitHubForge).listReviews},
	"pulls/update":                               {"pull_requests", (*GitHubForge).updatePull},
	"repos/get":                                  {"metadata", (*GitHubForge).getRepository},
	"repos/get-branch":                           {"contents", (*GitHubForge).getBranch},
	"repos/get-branch-rules":                     {"metadata", (*GitHubForge).listRules},
	"repos/get-collaborator-permission-level":    {"metadata", (*GitHubForge).getPermission},
	"repos/get-combined-status-for-ref":          {"statuses", (*GitHubForge).getCombinedStatus},
	"repos/get-repo-ruleset":                     {"metadata", (*GitHubForge).getRuleset},
}

func (g *GitHubForge) serveAPI(w http.ResponseWriter, r *http.Request) {
	defer g.lock()()
	input, err := checkRequest(r)
	if err != nil {
		g.t.Errorf("%s %s is against GitHub's description: %v", r.Method, r.URL, err)
		http.Error(w, `{"message": "Invalid request."}`, http.StatusBadRequest)
		return
	}
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	operation := input.Route.Operation.OperationID
	status, reply := g.answer(operation, &call{r, g.userOf(token), input.PathParams, r.URL.Query(), w.Header()})
	if g.losesReply && r.Method == http.MethodPost {
		g.losesReply = false
		status, reply = refusal(http.StatusBadGateway, "Server Error")
	}
	body, err := encodeReply(input.Route, status, reply)
	if err != nil {
		g.t.Errorf("the mock's reply to %s %s is against GitHub's description: %.600v", r.Method, r.URL, err)
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	if r.Method == http.MethodGet && status == http.StatusOK {
		tag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(body))
		w.Header().Set("ETag", tag)
		w.Header().Set("Cache-Control", "private, max-age=60, s-maxage=60")
		w.Header().Set("Vary", "Accept, Authorization, Cookie, X-GitHub-OTP")
		if r.Header.Get("If-None-Match") == tag {
			status, body = http.StatusNotModified, nil
			w.Header().Del("Link") // HTTP does not promise this header on a 304.
		}
	}
	g.requests = append(g.requests, Request{r.Method, strings.TrimPrefix(r.URL.RequestURI(), apiPrefix), operation, status})
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

func (g *GitHubForge) answer(name string, c *call) (int, any) {
	operation, writes := operations[name], c.request.Method != http.MethodGet
	if status, reply := g.hindrance(c.header); status != 0 {
		return status, reply
	}
	switch {
	case c.user == "" && c.request.Header.Get("Authorization") != "":
		return refusal(http.StatusUnauthorized, "Bad credentials")
	case c.user == "" || !strings.EqualFold(c.path["owner"]+"/"+c.path["repo"], "owner/shop") && (name != "issues/get" || c.path["repo"] != elsewhere):
		return notFound()
	case g.lacks(operation.permission, writes):
		c.header.Set("X-Accepted-GitHub-Permissions", operation.permission+map[bool]string{false: "=read", true: "=write"}[writes])
		if c.user == Workflow {
			return refusal(http.StatusForbidden, "Resource not accessible by integration")
		}
		return refusal(http.StatusForbidden, "Resource not accessible by personal access token")
	case writes && g.isArchived:
		return refusal(http.StatusForbidden, "Repository was archived so is read-only.")
	}
	g.followBranches()
	return operation.handle(g, c)
}

func encodeReply(route *routers.Route, status int, reply any) ([]byte, error) {
	schema, err := replySchema(route, status)
	if schema == nil {
		return nil, err
	}
	body, err := json.Marshal(complete(reply, schema))
	if err != nil {
		return nil, err
	}
	var decoded any
	if err := json.Unmarshal(body, &decoded); err != nil {
		return nil, err
	}
	return body, schema.VisitJSON(decoded)
}

func refusal(status int, message string) (int, any) {
	return status, object{"message": message, "documentation_url": "https://docs.github.com/rest"}
}

func notFound() (int, any) { return refusal(http.StatusNotFound, "Not Found") }

func invalid(cause object) (int, any) {
	return http.StatusUnprocessableEntity, object{"message": "Validation Failed", "documentation_url": "https://docs.github.com/rest", "errors": []object{cause}}
}

// onePage cuts out the page that is asked for, and links to the others.
func (g *GitHubForge) onePage(c *call, items []object) []object {
	size, _ := strconv.Atoi(cmp.Or(c.query.Get("per_page"), "30"))
	page, _ := strconv.Atoi(c.query.Get("page"))
	size, page = max(1, min(size, g.pageSize)), max(1, page)
	var links []string
	link := func(relation string, page int) {
		c.query.Set("page", strconv.Itoa(page))
		links = append(links, fmt.Sprintf(`<%s%s?%s>; rel=%q`, g.Site(), c.request.URL.EscapedPath(), c.query.Encode(), relation))
		c.header.Set("Link", strings.Join(links, ", "))
	}
	if page > 1 {
		link("prev", page-1)
		link("first", 1)
	}
	if page*size < len(items) {
		link("next", page+1)
		link("last", (len(items)+size-1)/size)
	}
	return items[min(len(items), (page-1)*size):min(len(items), page*size)]
}

// page is the address of one of the repository's pages.
func (g *GitHubForge) page(folder string, id int) string {
	return fmt.Sprint(g.Site(), "/owner/shop", folder, id)
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

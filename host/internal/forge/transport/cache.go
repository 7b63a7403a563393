package transport

// Making a repeated GET conditional. No reply is ever used without asking the forge.

import (
	"encoding/json"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	maxCached = 32 << 20
	// overhead is a guess at what a reply's headers and its key take.
	overhead = 4 << 10
)

type cache struct {
	mutex   sync.Mutex
	replies *simplelru.LRU[string, *reply]
	size    int
}

type reply struct {
	header http.Header
	body   []byte
}

func newCache() *cache {
	c := &cache{}
	c.replies, _ = simplelru.NewLRU(math.MaxInt, func(_ string, dropped *reply) { c.size -= len(dropped.body) + overhead })
	return c
}

func keyOf(request *http.Request) string {
	return request.Method + " " + request.URL.String() + " " + request.Header.Get("Accept")
}

// makeConditional returns the reply that a 304 would stand for, or nil.
func (c *cache) makeConditional(request *http.Request) *reply {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	known, isKnown := c.replies.Get(keyOf(request))
	if !isKnown {
		return nil
	}
	request.Header.Set("If-None-Match", known.header.Get("ETag"))
	return known
}

// keep goes only by ETags, since Last-Modified misses a second change within one second.
func (c *cache) keep(request *http.Request, response *http.Response, body []byte) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.replies.Remove(keyOf(request))
	if request.Method != http.MethodGet || response.StatusCode != http.StatusOK || response.Header.Get("ETag") == "" || isForLog(request) {
		return
	}
	if mayGainNextPage(request, response, body) {
		return
	}
	c.replies.Add(keyOf(request), &reply{response.Header.Clone(), body})
	for c.size += len(body) + overhead; c.size > maxCached; {
		c.replies.RemoveOldest()
	}
}

// revive turns a 304 into the reply that it stands for, with the newer of each header, and returns the body.
func (r *reply) revive(response *http.Response) []byte {
	response.StatusCode, response.Status = http.StatusOK, "200 OK"
	for name, values := range r.header.Clone() {
		if response.Header[name] == nil {
			response.Header[name] = values
		}
	}
	return r.body
}

// mayGainNextPage tells a last page that is full. An ETag covers only the body, so a 304 could hide that another page has begun.
func mayGainNextPage(request *http.Request, response *http.Response, body []byte) bool {
	size, err := strconv.Atoi(request.URL.Query().Get("per_page"))
	var items []json.RawMessage
	return err == nil && !strings.Contains(response.Header.Get("Link"), `rel="next"`) && json.Unmarshal(body, &items) == nil && len(items) >= size
}

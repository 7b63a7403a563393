package engine

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
)

// dialect is how one server wants to be asked. No name of a model tells that, least of all behind a gateway,
// so it is learnt from the server's own refusals.
type dialect struct {
	api string
	// newLimitKey asks for max_completion_tokens in place of max_tokens.
	newLimitKey bool
	// blankReasoning asks for reasoning_content in every answer of the history, and noReasoning for it in none.
	blankReasoning, noReasoning bool
	// noEncryption is for a model that has no reasoning to encrypt.
	noEncryption bool
	// bearer is for a gateway that takes the key of Messages only as a bearer token. AWS refuses a request that has it both ways.
	bearer bool
}

// Complete asks for the next message. After an error, the reply has only the tokens that were used.
func (e *Engine) Complete(ctx context.Context, request Request) (Reply, error) {
	refusals := map[dialect]error{}
	for {
		reply, err := e.ask(ctx, request)
		if err == nil {
			return reply, nil
		}
		if ctx.Err() != nil {
			return reply, ctx.Err()
		}
		refusals[e.dialect] = err
		next := e.dialectAfter(err)
		if refusals[next] == nil {
			e.dialect = next
			continue
		}
		// The server lacks the API that it asked for, or takes the key in neither way. So the cause is in the earlier refusal.
		if next.api == chatAPI && e.dialect.api != chatAPI || e.dialect.bearer && !next.bearer {
			e.dialect = next
		}
		return reply, e.explain(refusals[e.dialect])
	}
}

func (e *Engine) ask(ctx context.Context, request Request) (Reply, error) {
	p := protocols[e.dialect.api]
	response, err := e.post(ctx, p.address(e.base), p.body(e, request))
	if err != nil {
		return Reply{}, err
	}
	defer response.Close()
	a := &answer{onText: request.OnText}
	err = p.read(response, a)
	if err == nil && !a.finished {
		err = response.whyUnfinished(p.name)
	}
	if err == nil {
		err = a.failure()
	}
	if err != nil {
		return Reply{Usage: a.usage}, err
	}
	return a.reply(), nil
}

// dialectAfter returns the dialect that a refused request asks for, or else the present one.
func (e *Engine) dialectAfter(err error) dialect {
	next := e.dialect
	refused, ok := errors.AsType[*serviceError](err)
	if !ok {
		return next
	}
	switch {
	case lacksRoute(refused, e.model):
		// Other servers are set up under these names too, and all of them offer Chat Completions.
		if e.config.API == "" && e.mayBeAnotherServer {
			next.api = chatAPI
		}
	case next.api == messagesAPI && (refused.status == http.StatusUnauthorized || refused.status == http.StatusForbidden):
		next.bearer = !next.bearer && e.mayBeAnotherServer && e.config.APIKey != ""
	case refused.status != http.StatusBadRequest && refused.status != http.StatusUnprocessableEntity && refused.status != http.StatusNotFound:
	case next.api == responsesAPI:
		next.noEncryption = next.noEncryption || refused.mentions("encrypted content is not supported")
	case next.api != chatAPI:
	case refused.mentions("v1/responses", "responses api") && e.config.API == "":
		next.api = responsesAPI
	case refused.mentions("max_completion_tokens") && refused.mentions("max_tokens") && refused.mentions("unsupported", "not supported"):
		next.newLimitKey = true
	case refused.mentions("reasoning_content") && refused.mentions("passed back", "missing"):
		next.blankReasoning = true
	case refused.mentions("reasoning_content"):
		next.noReasoning = true
	}
	return next
}

// lacksRoute tells an unknown path from an unknown model, which is status 404 too.
func lacksRoute(refused *serviceError, model string) bool {
	switch refused.status {
	case http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return true
	case http.StatusNotFound:
		words := strings.FieldsFunc(refused.message, func(r rune) bool { return strings.ContainsRune(" '\"`", r) })
		// OpenRouter speaks of a model's endpoints, and Azure of its deployment.
		return !slices.Contains(words, model) && !refused.mentions("model", "no endpoints found", "deployment")
	case http.StatusInternalServerError:
		return strings.HasPrefix(refused.message, "not implemented")
	}
	return refused.mentions("unexpected endpoint") // with status 200
}

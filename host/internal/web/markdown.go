package web

import (
	"cmp"
	"fmt"
	escape "html"
	"io"
	"net/url"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/renderer"
	"github.com/yuin/goldmark/v2/renderer/html"

	"github.com/apx-runtimes/apx/host/internal/plain"
)

// Markdown renders untrusted text. HTML in it shows as text, an image as its address, and only web links can be followed.
func Markdown(text string) string {
	text = plain.Text(text)
	asText := "<pre>" + escape.EscapeString(text) + "</pre>"
	if len(text) > maxMarkdown {
		return asText
	}
	source := []byte(text)
	var limits parseLimits
	options := append(limits.options(), parser.WithExtensions(extension.NewGFMParser()))
	document := parser.New(options...).Parse(source)
	if limits.passed {
		return asText
	}
	out := limitedWriter{limit: maxHTML(len(source))}
	untrusted := html.NodeRendererFunc(renderUntrusted)
	err := html.New(html.WithHardWraps(), html.WithExtensions(extension.NewGFMHTMLRenderer()), html.WithNodeRenderers(map[ast.NodeKind]html.NodeRenderer{
		ast.KindRawHTML: untrusted, ast.KindHTMLBlock: untrusted, ast.KindImage: untrusted, ast.KindLink: untrusted, ast.KindAutoLink: untrusted,
	})).Render(&out, source, document)
	if err != nil {
		return asText
	}
	return string(out.written)
}

func renderUntrusted(w io.Writer, source []byte, node ast.Node, entering bool, _ renderer.Context) (ast.WalkStatus, error) {
	var opening, closing string
	switch n := node.(type) {
	case *ast.RawHTML:
		opening = escape.EscapeString(n.Value.Str(source))
	case *ast.HTMLBlock:
		opening = "<pre>" + escape.EscapeString(n.Value.Str(source)) + "</pre>"
	case *ast.Image:
		opening, closing = "[image: ", " "+escape.EscapeString(n.Destination.Value(source))+"]"
	case *ast.Link:
		opening, closing = anchor(n.Destination.Value(source))
		closing = cmp.Or(closing, " (<code>"+escape.EscapeString(n.Destination.Value(source))+"</code>)")
	case *ast.AutoLink:
		opening, closing = anchor(n.Destination.Value(source))
		opening += escape.EscapeString(n.Label.Value(source))
	}
	markup := closing
	if entering {
		markup = opening
	}
	_, err := io.WriteString(w, markup)
	return ast.WalkContinue, err
}

// anchor returns the two tags of a link to the web, and none for any other kind of address.
func anchor(target string) (opening, closing string) {
	if address, err := url.Parse(target); err != nil || address.Scheme != "https" && address.Scheme != "http" {
		return "", ""
	}
	return fmt.Sprintf(`<a href="%s" title="%[1]s" target="_blank" rel="noreferrer">`, escape.EscapeString(target)), "</a>"
}

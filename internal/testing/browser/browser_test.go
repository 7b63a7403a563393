package browser

import (
	"testing"
	"time"
)

func TestAButtonThatIsDrawnAnewGetsOneClick(t *testing.T) {
	page := Start(t).MustPage().Timeout(time.Minute)
	for moment, arrange := range map[string]string{
		"as the mouse comes": `addEventListener("mousemove", draw, {once: true})`,
		"as it is pressed":   `addEventListener("mousedown", draw, {once: true})`,
		"while it is hidden": `document.querySelector("button").hidden = true; setTimeout(draw, 300)`,
	} {
		page.MustEval(`() => {
			const draw = () => { document.body.innerHTML = "<button onclick='clicks++'>Go</button>" };
			window.clicks = 0;
			draw();
			` + arrange + `;
		}`)
		Press(page, "Go")
		if clicks := page.MustEval(`() => clicks`).Int(); clicks != 1 {
			t.Errorf("%s: it got %d clicks", moment, clicks)
		}
	}
}

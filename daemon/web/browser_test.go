package web_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// A browser is Chromium, used as a person would: by the texts of links, buttons and labels.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) *browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("chromium is not on PATH")
	}
	must(t, err)
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.IgnoreCertErrors, chromedp.WindowSize(1280, 800), chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"),
	)
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	messages, read := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(read)
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.IsException() || m.Source == "security" && !strings.Contains(m.URL, "/login/username") {
				t.Errorf("the browser reports: %s", m)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		stop()
		<-read
	})
	return &browser{t, ctx}
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	must(b.t, err)
	return result
}

// script returns JavaScript with each %s replaced by an argument as JSON.
func script(format string, args ...any) string {
	for i, arg := range args {
		text, _ := json.Marshal(arg)
		args[i] = text
	}
	return fmt.Sprintf(format, args...)
}

// await waits until an expression holds, in this page or a later one.
func (b *browser) await(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(15 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(b.ctx, 10*time.Second)
		holds, _ := chromedp.Run(ctx, chromedp.Evaluate[bool](`document.readyState == "complete" && !!(`+condition+`)`))
		if cancel(); holds {
			return
		}
	}
	b.t.Fatalf("%s never held in:\n%s", condition, b.text())
}

func (b *browser) text() string { return run(b, chromedp.Evaluate[string](`document.body.innerText`)) }

func (b *browser) location() string { return run(b, chromedp.Location()) }

// open loads a URL, and waits for a text, perhaps on a page that it leads to.
func (b *browser) open(url, text string) {
	b.t.Helper()
	run(b, chromedp.Evaluate[bool](script(`window.left = true; location = %s; true`, url)))
	b.await(`!window.left`)
	b.wait(text)
}

func (b *browser) wait(text string) {
	b.t.Helper()
	b.await(script(`document.body.innerText.includes(%s)`, text))
	b.inspect()
}

// focus moves to the visible link, button, summary or field that a person would call name.
func (b *browser) focus(selector, name string) {
	b.t.Helper()
	found := run(b, chromedp.Evaluate[bool](script(`(() => {
		const names = e => e.labels?.length ? [...e.labels].map(l => l.innerText) : [e.matches("summary") ? e.innerText : e.textContent];
		const all = [...document.querySelectorAll(%s)].filter(e => e.checkVisibility()), name = %s;
		const e = all.findLast(e => names(e).some(n => n.trim().split("\n")[0] == name)) ?? all.findLast(e => names(e).some(n => n.trim().startsWith(name)));
		e?.focus();
		return e && document.activeElement == e && e.tabIndex >= 0 || false;
	})()`, selector, name)))
	if !found {
		b.t.Fatalf("%s has no %q that takes the keyboard's focus:\n%s", b.location(), name, b.text())
	}
}

func (b *browser) keys(keys string) { run(b, chromedp.KeyEvent(keys)) }

// press uses a link or button by keyboard, and checks the page that it leads to as answer.expect does.
func (b *browser) press(name string, texts ...string) {
	b.t.Helper()
	b.focus("a, button", name)
	run(b, chromedp.Evaluate[bool](`window.left = true`))
	b.keys(kb.Enter)
	b.await(`!window.left`)
	b.inspect()
	b.see(texts...)
}

// toggle uses a box, a summary or a button that stays on the page.
func (b *browser) toggle(name string) {
	b.t.Helper()
	b.focus("[type=checkbox], [type=radio], summary, [type=button]", name)
	b.keys(" ")
}

// fill replaces fields' texts, as pasting does. pairs are labels and texts by turns.
func (b *browser) fill(pairs ...string) {
	b.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		b.focus("input:not([type=checkbox], [type=radio]), textarea, select", pairs[i])
		if !run(b, chromedp.Evaluate[bool](script(`(() => {
			const e = document.activeElement, text = %s;
			if (e.options) return (e.selectedIndex = [...e.options].findIndex(o => o.text.startsWith(text))) >= 0;
			e.select();
			return document.execCommand("insertText", false, text);
		})()`, pairs[i+1]))) {
			b.t.Fatalf("%q does not take %q", pairs[i], pairs[i+1])
		}
	}
}

// holds checks fields' texts. pairs are labels and texts by turns.
func (b *browser) holds(pairs ...string) {
	b.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		b.focus("input:not([type=checkbox], [type=radio]), textarea, select", pairs[i])
		if got := run(b, chromedp.Evaluate[string](`document.activeElement.value`)); got != pairs[i+1] {
			b.t.Fatalf("%q holds %q; want %q", pairs[i], got, pairs[i+1])
		}
	}
}

func (b *browser) see(texts ...string) {
	b.t.Helper()
	expectTexts(b.t, b.location(), strings.Join(strings.Fields(b.text()), " "), texts)
}

// inspect checks what must hold of every page.
func (b *browser) inspect() {
	b.t.Helper()
	faults := run(b, chromedp.Evaluate[string](script(`(() => {
		if (!document.title.endsWith("pillard")) return "";
		const faults = [], all = selector => [...document.querySelectorAll(selector)];
		const fields = all("input:not([type=hidden], [hidden]), select, textarea");
		if ([document.documentElement.outerHTML, location.href, ...fields.map(e => e.value)].some(text => text.includes(%s))) faults.push("a secret");
		if (all("marquee, body script, [onerror], [style]").length) faults.push("markup that came from a text");
		if (all("h1").length != 1) faults.push("no one heading");
		faults.push(...fields.filter(e => !e.labels.length).map(e => "no label for " + e.name));
		faults.push(...all("a, button").filter(e => !e.textContent.trim()).map(e => "no name for " + e.outerHTML));
		faults.push(...all("a, button").filter(e => !(e.href || e.formAction || location.href).startsWith(location.origin + "/")).map(e => "a way out in " + e.outerHTML));
		return faults.join("; ");
	})()`, canary)))
	if faults != "" {
		b.t.Fatalf("%s has %s", b.location(), faults)
	}
}

// look checks that the page fits a phone and a laptop. With PILLARD_SCREENSHOTS
// set to a directory, it leaves pictures there of both, in light and dark.
func (b *browser) look(name string) {
	b.t.Helper()
	dir := os.Getenv("PILLARD_SCREENSHOTS")
	for _, width := range []int64{390, 1280} {
		run(b, chromedp.EmulateViewport(width, 720))
		if over := run(b, chromedp.Evaluate[string](`[document.documentElement, ...document.querySelectorAll(".card")].
			filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.className || e.tagName).join()`)); over != "" {
			b.t.Errorf("%s is too wide for %d pixels, in %s", name, width, over)
		}
		if dir == "" {
			continue
		}
		run(b, chromedp.Evaluate[bool](`document.activeElement.blur(); scrollTo(0, 0); true`))
		for _, scheme := range []string{"dark", "light"} {
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
			})
			must(b.t, err)
			must(b.t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)), run(b, chromedp.FullScreenshot(100)), 0o600))
		}
	}
}

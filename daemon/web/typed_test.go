package web_test

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
	"regexp"
	"sync"
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/daemon/ops"
)

// upload posts a form with a file.
func (c *client) upload(page, file string, pairs ...string) answer {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for i := 0; i < len(pairs); i += 2 {
		must(c.t, form.WriteField(pairs[i], pairs[i+1]))
	}
	part, err := form.CreateFormFile("file", "upload")
	must(c.t, err)
	_, _ = io.WriteString(part, file)
	must(c.t, form.Close())
	req := c.request(http.MethodPost, page)
	req.Header.Set("Content-Type", form.FormDataContentType())
	req.Body, req.GetBody, req.ContentLength = io.NopCloser(&body), nil, int64(body.Len())
	return c.send(req)
}

// formID returns the ID that a page gives its forms.
func (c *client) formID(page string) string {
	return regexp.MustCompile(`name="once" value="(.+?)"`).FindStringSubmatch(c.get(page).body)[1]
}

func TestAValueIsWhatWasTyped(t *testing.T) {
	r := newRig(t)
	c := r.client(apitest.Admin())
	for name, texts := range map[string][2]string{"hash": {"pw #tail", `"pw #tail"`}, "pem": {"BEGIN\r\nAAA\r\nEND\r\n", `"BEGIN\nAAA\nEND\n"`}} {
		dict := apitest.Secret(model.Root(), name, "{user: app}")
		dict.Format = "yaml"
		apitest.Do(r.Rig, ops.Set, dict)
		c.save("values/edit?kind=root&name="+name, "version", "1", "format", "", "value", texts[0])
		r.delivered("web1", `"`+name+`": `+texts[1])
	}

	const add = "values/new?kind=root&name="
	c.post(c.upload(add+"bytes", "a: 1 # b\r\n", "format", "yaml").url).expect(t, http.StatusOK)
	r.stored(model.Root(), "bytes", `"a: 1 # b\r\n"`)
	c.post(c.upload(add+"parsed", "a: 1 # b\r\n", "file_format", "yaml").url).expect(t, http.StatusOK)
	r.stored(model.Root(), "parsed", `{"a": 1}`)
	c.upload(add+"both", "file", "value", "my words").expect(t, http.StatusUnprocessableEntity, "both a typed value and a file", "my words")

	c.save(add+"host", "value", "db1.local\r\n")
	r.stored(model.Root(), "host", `"db1.local"`)
	// A file replaces the text that the form started with, and keeps its line break.
	c.post(c.upload("values/edit?kind=root&name=host", "db2.local\n", "version", "1", "value", "db1.local").url).
		expect(t, http.StatusOK, `db2.local</code> <span class="kind">ends in a line break`)
	c.save("declarations/edit", "name", "port", "has_default", "on", "default", "80\r\n", "written", "0001-01-01T00:00:00Z")
	r.delivered("web1", `"port": "80"`)

	r.Varset("common", "", false, model.Reach{})
	c.save("sets/show?set=common", "reach", "minion", "minion", "web1, web2 web3\r\nweb4,").
		expect(t, http.StatusOK, "to minion web1, minion web2, minion web3, minion web4.")
}

func TestAFormOutlivesWhatItEdits(t *testing.T) {
	r := newRig(t)
	c := r.client(apitest.Admin())
	const written = "2026-01-01T00:00:00Z"
	for _, page := range []string{"sets/edit?set=gone", "projects/edit?project=gone", "declarations/edit?key=gone", "values/edit?kind=set&id=x&name=gone"} {
		c.post(page, "written", written, "version", "1", "match", "web*", "plain", "on", "value", "typed", "description", "my words").
			expect(t, map[bool]int{true: http.StatusConflict, false: http.StatusNotFound}[page[0] == 'd'], "deleted after you opened it", "my words", `name="name" value="gone"`)
	}
	c.save("declarations/edit?key=gone", "key", "", "name", "gone", "written", "0001-01-01T00:00:00Z").expect(t, http.StatusOK, "Declared gone")

	b := r.browse(t)
	b.press("Declarations")
	b.press("Edit gone")
	b.fill("Description", "my words")
	apitest.Do(r.Rig, ops.Undeclare, ops.UndeclareRequest{Name: "gone"})
	b.press("Review change", "deleted after you opened it", "!meanwhile")
	b.holds("Description", "my words")
	b.look("deleted-meanwhile")
}

func TestADoubleClickCountsOnce(t *testing.T) {
	r := newRig(t)
	r.Team("shop", "web*")
	c := r.client(apitest.Admin())
	r.client(apitest.Member("shop"))
	for _, click := range []struct {
		page, summary string
		form          []string
	}{
		{"sets/edit", "Created set common", []string{"name", "common", "written", "0001-01-01T00:00:00Z"}},
		{"logins", "Ended 1 login", []string{"id", "shop"}},
		{"projects/show?project=shop", "Took all rights", []string{"do", "revoke", "team", "shop"}},
	} {
		form := append(click.form, "once", c.formID(click.page)) //nolint:gocritic // the table's slice is not used again
		var clicks sync.WaitGroup
		var answers [2]answer
		for i := range answers {
			clicks.Go(func() { answers[i] = c.post(click.page, form...) })
		}
		clicks.Wait()
		for _, a := range answers {
			a.expect(t, http.StatusOK, click.summary)
		}
	}
	c.post("logout")
	c.post("logout").expect(t, http.StatusUnauthorized, "!nothing was saved")
}

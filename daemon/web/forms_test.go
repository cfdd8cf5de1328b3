package web_test

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"pillard/daemon/apitest"
	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/value"
)

func plainString(name, text string) ops.SetRequest {
	req := apitest.Plain(model.Root(), name, text)
	req.Format = ""
	return req
}

var valueBox = regexp.MustCompile(`(?s)<textarea[^>]* name="value"[^>]*>\n(.*?)</textarea>`)

// throughTextarea does to a form's value what the HTML standard has a browser do.
func throughTextarea(page string) string {
	text := html.UnescapeString(valueBox.FindStringSubmatch(page)[1])
	return strings.NewReplacer("\r\n", "\r\n", "\r", "\r\n", "\n", "\r\n", "\x00", "\uFFFD").Replace(strings.ToValidUTF8(text, "\uFFFD"))
}

func TestEditingADescriptionKeepsEveryByteOfTheValue(t *testing.T) {
	r := newRig(t)
	c := r.client(apitest.Admin())
	pieces := rapid.SampledFrom([]string{"a", " ", "\n", "\r\n", "\r", "\t", "\x00", "\xff", "é", "\uFEFF", "\u0085", "&amp;", "</textarea>", "+", "%0A"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 5).Draw(t, "pieces"), "")
		version := apitest.Do(r.Rig, ops.Set, plainString("a", text)).Version
		before := apitest.Do(r.Rig, ops.Get, apitest.At(model.Root(), "a"))
		const page = "values/edit?name=a&kind=root"
		c.save(page, "version", fmt.Sprint(version), "value", throughTextarea(c.get(page).body), "description", fmt.Sprint(version))
		if after := apitest.Do(r.Rig, ops.Get, before.Address); !value.Identical(after.Value.V, before.Value.V) || after.Description != fmt.Sprint(version) {
			t.Fatalf("%q became %q", text, after.Value.V)
		}
	})
}

func TestAnEditKeepsTheKindOfLineBreak(t *testing.T) {
	r := newRig(t)
	c := r.client(apitest.Admin())
	for name, texts := range map[string][2]string{"unix": {"a\nb", `"a\nb\nc"`}, "windows": {"a\r\nb", `"a\r\nb\r\nc"`}} {
		apitest.Do(r.Rig, ops.Set, plainString(name, texts[0]))
		c.save("values/edit?kind=root&name="+name, "version", "1", "value", "a\r\nb\r\nc")
		r.stored(model.Root(), name, texts[1])
	}
}

// The client fails any test whose page holds the canary.
func TestRotatingARemovedSecretOpensNoPlainForm(t *testing.T) {
	r := newRig(t)
	secret := apitest.Secret(model.Root(), "pw", canary)
	apitest.Do(r.Rig, ops.Set, secret)
	apitest.Do(r.Rig, ops.Remove, secret.RecordRequest)
	r.client(apitest.Admin()).get("values/edit?kind=root&name=pw").expect(t, http.StatusNotFound, "has been removed")
}

func TestNoErrorSendsASecretBack(t *testing.T) {
	r := newRig(t, func(c *config.Config) { c.Limits.ValueBytes = 1000 })
	r.Team("shop", "web*")
	r.meet("web1")
	apitest.Do(r.Rig, ops.Set, apitest.Secret(model.Root(), "old", "first"))
	apitest.Do(r.Rig, ops.Declare, ops.DeclareRequest{UndeclareRequest: ops.UndeclareRequest{Name: "pin"}, Schema: new(`{"pattern": "^[0-9]+$", "additionalProperties": false}`)})
	c := r.client(apitest.Admin())
	const add, rotate = "values/new?kind=root&secret=on&name=", "values/edit?kind=root&name=old&version="
	for _, try := range [][3]string{
		{add + "a", "yaml", "[" + canary}, {add + "a", "yaml", "*" + canary}, {add + "a", "yaml", "!" + canary + " x"},
		{add + "a", "yaml", "!!int " + canary}, {add + "a", "yaml", canary + ": 1\r\n" + canary + ": 2"},
		{add + "a", "json", canary}, {add + "a", "hcl", canary}, {add + "a", "hcl", canary + "(1)"}, {add + "a", "hcl", `"${` + canary + `}"`},
		{add + "a", "", strings.Repeat(canary, 200)}, {add + "a", "", strings.Repeat(canary, 200_000)},
		{add + "pin", "", canary}, {add + "pin", "yaml", canary + ": 1"}, {add + "old", "", canary}, {add + "a&ephemeral=on&ttl=soon", "", canary},
		// The box is not ticked, but the name is a secret's.
		{"values/new?kind=root&name=old", "", canary}, {rotate + "7", "", canary}, {rotate + "1", "json", canary},
		{"values/edit?kind=root&name=gone&version=1", "", canary},
	} {
		if got := c.post(try[0], "format", try[1], "value", try[2], "description", "kept"); got.status < 400 || got.status >= 500 {
			t.Errorf("%.80q gave status %d", try, got.status)
		}
	}
	r.client(apitest.Member("shop")).post("values/new?kind=minion&id=web1&name=a", "secret", "on", "value", canary, "description", "kept").
		expect(t, http.StatusForbidden, "may not write", "kept")

	// A plain value that is made a secret shows on neither side of the review.
	apitest.Do(r.Rig, ops.Set, plainString("open", canary))
	c.save("values/edit?kind=root&name=open", "version", "1", "secret", "on", "value", canary+"\r\n")
	r.delivered("web1", `"open": "`+canary+`"`)
}

func TestAReviewedChangeIsMadeOnceByItsOwnLoginAtItsVersion(t *testing.T) {
	r := newRig(t)
	c, other := r.client(apitest.Admin()), r.client(apitest.Admin())
	review := c.post("values/new", "kind", "root", "name", "a", "value", "mine").expect(t, http.StatusOK).url
	other.post(strings.TrimPrefix(review, c.base)).expect(t, http.StatusNotFound)
	apitest.Do(r.Rig, ops.Set, plainString("a", "theirs"))
	c.post(review).expect(t, http.StatusConflict, "version 0 was expected")
	c.post("values/delete?kind=root&name=a&version=2").expect(t, http.StatusConflict)
	c.post("values/edit?kind=root&name=a", "value", "no version").expect(t, http.StatusUnprocessableEntity)
	r.stored(model.Root(), "a", `"theirs"`)

	review = c.post("values/edit?kind=root&name=a", "version", "1", "value", "mine").url
	c.post(review).expect(t, http.StatusOK, "version 2")
	apitest.Do(r.Rig, ops.Set, plainString("a", "later"))
	c.post(review).expect(t, http.StatusOK, "later")
	c.get(review).expect(t, http.StatusNotFound, "no longer waiting")
}

func TestSetsProjectsAndDeclarationsRefuseAStaleForm(t *testing.T) {
	r := newRig(t)
	r.Team("shop", "web*")
	r.Varset("common", "", false, model.Reach{})
	apitest.Do(r.Rig, ops.Declare, ops.DeclareRequest{UndeclareRequest: ops.UndeclareRequest{Name: "port"}})
	c := r.client(apitest.Admin())
	for _, page := range []string{"sets/edit?set=common", "projects/edit?project=shop", "declarations/edit?key=port"} {
		written := regexp.MustCompile(`name="written" value="(.*?)"`).FindStringSubmatch(c.get(page).body)[1]
		c.save(page, "written", written, "match", "web*", "description", "first")
		c.post(page, "written", written, "match", "web*", "description", "second").expect(t, http.StatusConflict, "admin changed this", "Nothing was saved", "second")
	}
	c.post("declarations/edit", "name", "port", "written", "0001-01-01T00:00:00Z").expect(t, http.StatusConflict, "port exists")
}

func TestLargeThingsMakeSmallPages(t *testing.T) {
	r := newRig(t)
	r.meet("web1")
	c := r.client(apitest.Admin())
	large := strings.Repeat("é\r\n", 4<<20/3)
	c.save("values/new", "kind", "root", "name", "large", "value", large)
	var keys strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&keys, "user%d: {uid: %[1]d}\n", i)
	}
	apitest.Do(r.Rig, ops.Set, apitest.Plain(model.Root(), "users", keys.String()))
	for page, most := range map[string]int{"": 10 << 10, "values/history?kind=root&name=large": 40 << 10, "minions/show?id=web1": 1 << 20} {
		if got := c.get(page).expect(t, http.StatusOK); len(got.body) > most {
			t.Errorf("%q has %d bytes", page, len(got.body))
		}
	}
	c.get("minions/show?id=web1&key=users:user19999").expect(t, http.StatusOK, "19999")
}

var nextLink = regexp.MustCompile(`rel="next" href="\./(.*?)"`)

func TestPagesHoldEachRowOnce(t *testing.T) {
	r := newRig(t)
	const rows = 120
	for i := range rows {
		name := fmt.Sprintf("row%03d", i)
		r.Team(name, name)
		apitest.Do(r.Rig, ops.Set, apitest.Plain(r.Varset(name, name, false, model.Reach{}), "key-"+name, "1"))
		apitest.Do(r.Rig, ops.Declare, ops.DeclareRequest{UndeclareRequest: ops.UndeclareRequest{Name: "d", Project: name}})
		r.meet(name)
	}
	c := r.client(apitest.Admin())
	for start, row := range map[string]string{
		"?q=ROW": `class="name">key-%s<`, "sets": `?set=%s"`, "projects": `?project=%s"`, "minions": `?id=%s"`,
		"declarations": `/show?project=%s"`, "audit?events=change": "created project %s,",
	} {
		var all strings.Builder
		for next := []string{"", start}; next != nil; {
			page := c.get(html.UnescapeString(next[1])).expect(t, http.StatusOK).body
			all.WriteString(page)
			next = nextLink.FindStringSubmatch(page)
		}
		for i := range rows {
			if n := strings.Count(all.String(), fmt.Sprintf(row, fmt.Sprintf("row%03d", i))); n != 1 {
				t.Fatalf("%s shows row %d %d times", start, i, n)
			}
		}
	}
}

func TestEditingADescriptionKeepsAnImportedValue(t *testing.T) {
	r := newRig(t)
	c := r.client(apitest.Admin())
	apitest.Do(r.Rig, ops.Import, ops.ImportRequest{Format: "yaml", Text: ops.Input("a: 8080\nb: [x, '0644', {c: null}]\nc: 'no'\nd: 1.0e+30\ne: false\nf: {}\ng: null\n")})
	for _, before := range apitest.Do(r.Rig, ops.List, ops.ListRequest{}).Records {
		page := "values/edit?kind=root&name=" + before.Name
		form, format := c.get(page).body, ""
		if strings.Contains(form, `"yaml" selected`) {
			format = "yaml"
		}
		c.save(page, "version", "1", "value", throughTextarea(form), "format", format, "description", "new")
		r.stored(model.Root(), before.Name, before.Value.String())
	}
}

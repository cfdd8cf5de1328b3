package ci

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"pillard/saltbridge/gitfs/gittest"
	"pillard/saltbridge/livetest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A runner has a pillar repository, and a server with pillarctl that also takes comments.
type runner struct {
	t         *testing.T
	dir, temp string
	env       []string
	comments  chan string
}

func newRunner(t *testing.T) *runner {
	gittest.Need(t, "git")
	gittest.Need(t, "curl")
	r := &runner{t: t, temp: t.TempDir(), comments: make(chan string, 8)}
	r.dir = livetest.Write(t, t.TempDir(), map[string]string{
		"pillar/top.sls": "base: {'*': [web]}", "pillar/web.sls": "port: 80\n",
		"fleet.jsonl": `{"pillard_fleet":{"format":1}}` + "\n" + `{"minion":"web1"}` + "\n" + `{"end":true}`,
	})
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServer(http.Dir(livetest.Programs(t))))
	mux.HandleFunc("POST /projects/1/merge_requests/2/notes", func(_ http.ResponseWriter, req *http.Request) { r.comments <- req.FormValue("body") })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	r.env = append(os.Environ(), "PILLARCTL_URL="+server.URL+"/pillarctl", "CI_API_V4_URL="+server.URL, "no_proxy=*", "TMPDIR="+r.temp,
		"PILLARD_SOCKET="+r.temp+"/none", "GIT_CONFIG_GLOBAL=/dev/null", "PATH="+r.temp+"/bin:"+os.Getenv("PATH"))
	r.mustRun("git init -q && git config user.name test && git config user.email test@example.com && git add . && git commit -qm first")
	return r
}

func (r *runner) run(script string) (string, error) {
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir, cmd.Env = r.dir, r.env
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (r *runner) mustRun(script string) string {
	r.t.Helper()
	out, err := r.run(script)
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

func (r *runner) setEnv(vars map[string]string) {
	for name, v := range vars {
		r.env = append(r.env, name+"="+v)
	}
}

// tryChanges commits a good change, a trap and a typo in turn. job returns its comment, and whether it passed.
func (r *runner) tryChanges(job func() (string, bool)) {
	for _, c := range []struct {
		text, comment string
		passes        bool
	}{{"port: 81", "port: 80 -> 81", true}, {"port: 0755", "port: 81 -> 755", false}, {"port: {{", "would fail: pillar/web.sls:1", false}} {
		r.mustRun(fmt.Sprintf("echo '%s' >pillar/web.sls && git commit -qm change pillar", c.text))
		if comment, passed := job(); passed != c.passes || !strings.Contains(comment, c.comment) {
			r.t.Errorf("%s: passed %v, with the comment:\n%s", c.text, passed, comment)
		}
	}
}

func load(t *testing.T, name string, into any) {
	text, err := os.ReadFile(name)
	check(t, err)
	check(t, yaml.Unmarshal(text, into))
}

func TestGitHubJob(t *testing.T) {
	var workflow struct {
		Jobs map[string]struct {
			Env   map[string]string
			Steps []struct{ Run string }
		}
	}
	load(t, "github.yml", &workflow)
	r, job := newRunner(t), workflow.Jobs["check"]
	r.setEnv(job.Env)
	r.setEnv(map[string]string{"RUNNER_TEMP": r.temp, "GITHUB_PATH": r.temp + "/path", "GITHUB_STEP_SUMMARY": r.temp + "/summary", "NUMBER": "2"})
	r.tryChanges(func() (comment string, passed bool) {
		passed = true
		for _, step := range job.Steps {
			// This takes the place of GitHub's command, and prints the comment.
			out, err := r.run("gh() { cat \"$5\"; }\n" + step.Run)
			comment, passed = comment+out, passed && err == nil
		}
		r.mustRun(`grep -q '"version": "2.1.0"' "$RUNNER_TEMP/lint.sarif"`)
		return comment, passed
	})
}

func TestGitLabJob(t *testing.T) {
	var jobs map[string]struct {
		Variables map[string]string
		Script    []string
	}
	load(t, "gitlab.yml", &jobs)
	r, job := newRunner(t), jobs["pillar"]
	r.setEnv(job.Variables)
	r.setEnv(map[string]string{
		"PLAN_TOKEN": "token", "CI_MERGE_REQUEST_PROJECT_ID": "1", "CI_MERGE_REQUEST_IID": "2",
		"CI_MERGE_REQUEST_TARGET_BRANCH_SHA": "", "CI_MERGE_REQUEST_DIFF_BASE_SHA": "HEAD~1",
	})
	r.tryChanges(func() (string, bool) {
		out, err := r.run(strings.Join(job.Script, "\n"))
		if len(r.comments) == 0 {
			t.Fatalf("no comment was posted:\n%s", out)
		}
		return <-r.comments, err == nil
	})
}

func TestPreCommitHookLintsWhatIsStaged(t *testing.T) {
	r := newRunner(t)
	hook, err := filepath.Abs("pre-commit")
	check(t, err)
	r.setEnv(map[string]string{"HOOK": hook, "PATH": livetest.Programs(t) + ":" + os.Getenv("PATH")})
	r.mustRun(`mkdir -p .git/hooks && cp "$HOOK" .git/hooks/ && echo 'mode: 0755' >pillar/web.sls && git add . && echo 'mode: 755' >pillar/web.sls`)
	if out, err := r.run("git commit -m trap"); err == nil || !strings.Contains(out, "pillar/web.sls:1: warning: 0755") {
		t.Errorf("got %v\n%s", err, out)
	}
	r.mustRun("git commit -qam fixed")
}

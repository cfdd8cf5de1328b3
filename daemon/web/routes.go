package web

import (
	"net/http"

	"pillard/saltbridge/errs"
)

func (s *site) route() {
	s.public, s.private = http.NewServeMux(), http.NewServeMux()
	s.public.HandleFunc("GET /static/{name}", serveStatic)
	s.public.HandleFunc("/", s.admit)
	if s.provider == nil {
		s.public.Handle("GET /login", s.handle((*visit).askForLogin))
		s.public.Handle("POST /login", s.handle((*visit).redeemLink))
	} else {
		s.public.Handle("GET /login", s.handle((*visit).startOpenID))
		s.public.Handle("GET "+callbackPath, s.handle((*visit).finishOpenID))
	}

	get := func(path string, show action) { s.private.Handle("GET "+path, s.handle(show)) }
	post := func(path string, submit action) { s.private.Handle("POST "+path, s.handle(submit)) }
	// A form that fails is shown again, with its error and what was typed.
	form := func(path string, show, submit action) {
		get(path, show)
		post(path, func(v *visit) error {
			if err := submit(v); err != nil {
				v.fail(err)
				return show(v)
			}
			return nil
		})
	}
	get("/{$}", (*visit).showValues)
	form("/values/new", (*visit).showNewValue, (*visit).addValue)
	form("/values/edit", (*visit).showEditValue, (*visit).editValue)
	form("/values/history", (*visit).showHistory, (*visit).rollBack)
	post("/values/delete", (*visit).deleteValue)
	form("/review", (*visit).showReview, (*visit).confirm)
	get("/minions", (*visit).showMinions)
	get("/minions/ids", (*visit).sendSuggestions)
	form("/minions/show", (*visit).showMinion, (*visit).refreshMinion)
	get("/minions/changes", (*visit).showChanges)
	get("/query", (*visit).showQuery)
	get("/query/where", (*visit).showWhere)
	get("/sets", (*visit).showSets)
	form("/sets/show", (*visit).showSet, (*visit).changeSet)
	form("/sets/edit", (*visit).showSetForm, (*visit).saveSet)
	get("/projects", (*visit).showProjects)
	form("/projects/show", (*visit).showProject, (*visit).changeProject)
	form("/projects/edit", (*visit).showProjectForm, (*visit).saveProject)
	form("/declarations", (*visit).showDeclarations, (*visit).undeclare)
	form("/declarations/edit", (*visit).showDeclarationForm, (*visit).declare)
	get("/tasks", (*visit).showTasks)
	form("/tasks/new", (*visit).showTaskForm, (*visit).runTask)
	get("/tasks/show", (*visit).showTask)
	form("/health", (*visit).showHealth, (*visit).refreshAll)
	form("/git", (*visit).showGit, (*visit).fetchGit)
	form("/tokens", (*visit).showTokens, (*visit).changeTokens)
	get("/audit", (*visit).showAudit)
	form("/logins", (*visit).showLogins, (*visit).endLogin)
	post("/logout", (*visit).logOut)
	s.private.Handle("/", s.handle(func(*visit) error { return errs.Errorf(errs.NotFound, "there is no such page") }))
}

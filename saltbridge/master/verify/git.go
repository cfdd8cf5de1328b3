package verify

import (
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
)

// git returns the entries that a request's steps name, from a handler that has the method GitEntries.
func (s *Server) git(args *value.Dict) (git sls.Git, err error) {
	var ids []string
	steps, _ := value.Items(get[value.Value](args, "steps"))
	for _, step := range steps {
		if d, _ := step.(*value.Dict); get[string](d, "kind") == "git" {
			ids = append(ids, get[string](d, "entry"))
		}
	}
	if len(ids) == 0 {
		return nil, nil
	}
	if h, ok := s.handler.(interface{ GitEntries(ids []string) sls.Git }); ok {
		git = h.GitEntries(ids)
	}
	if git == nil {
		err = errs.Errorf(errs.NotServed, "this git entry stays with Salt")
	}
	return git, err
}

package jinja

import (
	"slices"
	"strings"

	"pillard/saltbridge/value"
)

// callHost hands over plain values only. An argument that is markup goes as
// text, which is the same unless it comes back.
func (r *renderer) callHost(fn Func, args []value.Value, kwargs *value.Dict) value.Value {
	var marked []string
	for i, arg := range args {
		if m, ok := arg.(markup); ok {
			args[i], marked = string(m), append(marked, string(m))
		}
		r.checkPlain(args[i])
	}
	if kwargs != nil {
		r.checkPlain(kwargs)
	}
	r.step(bytesPerStep)
	result := r.must(fn(slices.Clone(args), kwargs))
	if marked != nil {
		r.walk(result, 0, func(v value.Value) {
			if s, ok := v.(string); ok && slices.Contains(marked, s) {
				r.refuse("markup that a function returns")
			}
		})
	}
	return result
}

// hostFilters are the filters that Env.Filter applies.
func hostFilters() methods {
	m := methods{}
	add := func(names string, varies bool) {
		for name := range strings.FieldsSeq(names) {
			m[name] = free(func(r *renderer, a []value.Value, kwargs *value.Dict) value.Value {
				return r.hostFilter(name, a, kwargs)
			})
			m[name].varies = varies
		}
	}
	add(`is_ip is_ipv4 is_ipv6 ipv4 ipv6 ipaddr ip_host network_hosts network_size mac_str_to_bytes filter_by_networks ipwrap
		json_query urlize xml
		which file_hashsum is_empty is_text_file is_bin_file list_files get_uid dns_check`, false)
	add("random random_str rand_str random_hash random_sample random_shuffle gen_mac date_format strftime http_query", true)
	return m
}

func (r *renderer) hostFilter(name string, args []value.Value, kwargs *value.Dict) value.Value {
	if r.env.Filter == nil {
		r.refuse("the filter %s", name)
	}
	if is[*span](args[0]) && name == "random" {
		args[0] = r.list(args[0])
	}
	v := r.callHost(func(args []value.Value, kwargs *value.Dict) (value.Value, error) {
		return r.env.Filter(name, args, kwargs)
	}, args, kwargs)
	if name == "xml" || name == "python" {
		return markup(r.text(v))
	}
	return v
}

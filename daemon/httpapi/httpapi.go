// Package httpapi is the third transport, beside the socket and the web pages. It names the caller
// by a bearer token, and never by a cookie. Each operation that tokens may use is a POST route.
package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"pillard/daemon/config"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/tokens"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// Each address may fail to authenticate this often at once, and then once in each failureEvery.
const (
	failureBurst = 10
	failureEvery = 6 * time.Second
	addresses    = 4096
)

// A Handler serves the paths under ops.APIPath. It is safe for concurrent use.
type Handler struct {
	gate     *gate.Gate
	maxBody  config.Size
	routes   map[string]string
	document func() ([]byte, error)
	failures *lru.Cache[string, *rate.Limiter]
}

// New returns the handler for the operations of g.
func New(g *gate.Gate, c *config.Config) *Handler {
	failures, _ := lru.New[string, *rate.Limiter](addresses) // fails only for a size below one
	h := &Handler{
		gate: g, routes: map[string]string{}, failures: failures,
		// JSON can double the size of a file.
		maxBody:  min(c.Limits.FrameBytes, 2*max(c.Limits.ImportBytes, c.Limits.ValueBytes)+1<<20),
		document: sync.OnceValues(func() ([]byte, error) { return json.Marshal(describe(g)) }),
	}
	for _, op := range g.Operations() {
		h.routes[ops.Route(op.Name)] = op.Name
	}
	return h
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	who, ok := h.authenticate(w, r)
	if !ok {
		return
	}
	op, known := h.routes[r.URL.Path]
	method, isDocument := http.MethodPost, r.URL.Path == documentPath
	if isDocument {
		method = http.MethodGet
	}
	var body []byte
	var err error
	switch {
	case !known && !isDocument:
		err = errs.Errorf(errs.NotFound, "the API has no such path").WithHint("see %s", documentPath)
	case r.Method != method:
		w.Header().Set("Allow", method)
		fail(w, http.StatusMethodNotAllowed, errs.Invalidf("this path takes only %s", method))
		return
	case isDocument:
		w.Header().Set("Content-Type", jsonType)
		body, err = h.document()
	default:
		body, err = h.call(w, r, who, op)
	}
	if err != nil {
		fail(w, statusOf(errs.From(err).Code), err)
		return
	}
	_, _ = w.Write(body) // There is no one left to tell of a failure.
}

// authenticate answers the request itself, unless it has a valid token. A token can't be guessed, so
// the limit on failures is there for the audit trail's sake, and never shuts out a valid token.
func (h *Handler) authenticate(w http.ResponseWriter, r *http.Request) (gate.Caller, bool) {
	scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	var who gate.Caller
	var err error = errs.Errorf(errs.Denied, "the request has no token").WithHint("send the header Authorization: Bearer TOKEN")
	if strings.EqualFold(scheme, "Bearer") {
		who, err = tokens.Caller(r.Context(), h.gate, strings.TrimSpace(text))
	}
	if err == nil {
		return who, true
	}
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	switch code := errs.From(err).Code; {
	case code != errs.Denied:
		// The cause names the store's own addresses and files.
		fail(w, statusOf(code), errs.Errorf(code, "pillard can't check the token now").WithHint("see its log"))
	case !h.mayFail(address):
		w.Header().Set("Retry-After", "6")
		fail(w, http.StatusTooManyRequests, errs.Errorf(errs.Denied, "too many requests from this address have had no valid token"))
	default:
		h.gate.NewCall(r.Context(), gate.Caller{Name: "http:" + address}, "connect").Record(model.EventRefusal, err.Error())
		w.Header().Set("WWW-Authenticate", "Bearer")
		fail(w, http.StatusUnauthorized, err)
	}
	return who, false
}

func (h *Handler) mayFail(address string) bool {
	// One host may have a whole IPv6 network.
	if ip := net.ParseIP(address); ip != nil && ip.To4() == nil {
		address = ip.Mask(net.CIDRMask(64, 128)).String()
	}
	h.failures.ContainsOrAdd(address, rate.NewLimiter(rate.Every(failureEvery), failureBurst))
	limiter, ok := h.failures.Get(address)
	return ok && limiter.Allow()
}

const jsonType = "application/json"

// call runs an operation, and returns its result in the format of the request.
func (h *Handler) call(w http.ResponseWriter, r *http.Request, who gate.Caller, op string) ([]byte, error) {
	tooLarge := errs.Errorf(errs.TooLarge, "the request is larger than the HTTP API's limit (%s)", h.maxBody)
	if r.ContentLength > int64(h.maxBody) {
		return nil, tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(h.maxBody)))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return nil, tooLarge
	} else if err != nil {
		return nil, errs.Invalidf("the request's body can't be read: %v", err)
	}
	// Any other type is taken for JSON, since curl -d calls it a form.
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind == ops.MsgpackType {
		notes := &notes{}
		who.Peer = notes
		result, err := h.gate.Serve(r.Context(), who, op, body)
		if err == nil {
			notes.Result, err = wire.Marshal(result)
		}
		if err != nil {
			return nil, err
		}
		w.Header().Set("Content-Type", kind)
		return wire.Marshal(notes.Reply)
	}
	result, err := h.gate.Run(r.Context(), who, op, func(into any) error { return decode(body, into) })
	if err != nil {
		return nil, err
	}
	w.Header().Set("Content-Type", jsonType)
	body, err = json.Marshal(result)
	return append(body, '\n'), err
}

// decode reads a request. Its errors quote nothing of a value, which may be a secret.
func decode(body []byte, into any) error {
	if len(bytes.TrimSpace(body)) == 0 {
		return nil
	}
	dec := json.NewDecoder(bytes.NewReader(body))
	dec.DisallowUnknownFields()
	err := dec.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return errs.Invalidf("the request's field %.80q has the wrong type", wrong.Field[strings.LastIndex(wrong.Field, ".")+1:])
	}
	switch {
	case err != nil && strings.HasPrefix(err.Error(), "json: unknown field"):
		return errs.Invalidf("the request has an %.100s", strings.TrimPrefix(err.Error(), "json: ")).WithHint("see %s", documentPath)
	case err != nil || !json.Valid(body) || !utf8.Valid(body):
		return errs.Invalidf("the request is not one JSON object, in UTF-8, that fits the operation").WithHint("see %s", documentPath)
	}
	return nil
}

// statuses has no 503, which clients would repeat: a write that finds etcd or the master away is not always safe to repeat.
var statuses = map[errs.Code]int{
	errs.Invalid: http.StatusBadRequest, errs.Protocol: http.StatusBadRequest, errs.Denied: http.StatusForbidden,
	errs.NotFound: http.StatusNotFound, errs.Conflict: http.StatusConflict, errs.TooLarge: http.StatusRequestEntityTooLarge,
	errs.Unavailable: http.StatusFailedDependency,
}

func statusOf(code errs.Code) int {
	if status, ok := statuses[code]; ok {
		return status
	}
	return http.StatusInternalServerError
}

func fail(w http.ResponseWriter, status int, err error) {
	w.Header().Set("Content-Type", jsonType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(errs.From(err)) // There is no one left to tell of a failure.
}

// notes keeps for pillarctl what comes before a result: remarks, and the pieces of a file.
type notes struct{ ops.Reply }

// Note implements gate.Peer. Progress would be stale by the time that it arrived.
func (n *notes) Note(body any) error {
	if _, isProgress := body.(ops.Progress); isProgress {
		return nil
	}
	packed, err := wire.Marshal(body)
	n.Notes = append(n.Notes, packed)
	return err
}

// Ask implements gate.Peer.
func (*notes) Ask(context.Context, string, value.Value) (value.Value, error) {
	return nil, errs.Errorf(errs.Unavailable, "nothing can be asked of a caller over HTTP")
}

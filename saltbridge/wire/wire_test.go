package wire

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"net"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

func everyKind() *value.Dict {
	huge, _ := new(big.Int).SetString("-123456789012345678901234567890", 10)
	return value.DictOf(
		"z", nil, 1, true, 2.5, math.MinInt64, nil, value.Bytes("\xff"), value.Tuple{1, "a"}, value.Tuple{},
		"a", value.NewList(huge, new(big.Int).SetUint64(math.MaxUint64), math.Inf(-1), "é", value.Bytes(""), &value.Dict{}),
	)
}

func TestValuesKeepOrderAndTypes(t *testing.T) {
	data, err := Masked(everyKind())
	if err != nil {
		t.Fatal(err)
	}
	got, err := Decode(data, value.MaxDepth)
	want, _ := value.Repr(everyKind())
	if text, _ := value.Repr(got); err != nil || text != want {
		t.Errorf("got %s, %v; want %s", text, err, want)
	}
}

func TestSecretsAreMaskedOrListed(t *testing.T) {
	v := value.DictOf("a", value.NewList(1, value.Conceal("canary")), 7, value.Conceal(value.DictOf("canary", 1)))
	if data, err := Masked(v); err != nil || bytes.Contains(data, []byte("canary")) {
		t.Errorf("got %q, %v", data, err)
	}
	data, paths, err := Revealed(v)
	if err != nil || bytes.Count(data, []byte("canary")) != 2 || !reflect.DeepEqual(paths, []Path{{"a", 1}, {7}}) {
		t.Errorf("got %q at %v, %v", data, paths, err)
	}
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// replay is a connection that gives the same bytes as were recorded.
type replay struct {
	net.Conn
	data *bytes.Reader
}

func (r replay) Read(p []byte) (int, error) { return r.data.Read(p) }

func receive(stream []byte) (string, Raw, error) {
	return NewConn(replay{data: bytes.NewReader(stream)}, 128<<20, 0).ReceiveRequest()
}

func framed(body string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

func request(args string) []byte { return framed("\x93\x01\xa1x" + args) }

// serve decodes a stream as the daemon does.
func serve(stream []byte) error {
	_, args, err := receive(stream)
	if err != nil {
		return err
	}
	return Unmarshal(args, &struct {
		List  []string            `json:"l"`
		Bytes []byte              `json:"b"`
		Map   map[string][]string `json:"m"`
		Flag  *bool               `json:"f"`
	}{})
}

func TestLengthsAreNotTakenOnTrust(t *testing.T) {
	const most = "\xff\xff\xff\xff"
	cases := []func() error{func() error { _, _, err := receive([]byte("\x07\x00\x00\x00\x93")); return err }}
	cases = append(cases, func() error { return serve(framed("\x93\x01\xdb" + most)) })
	for _, args := range []string{"\x81\xa1l\xdd" + most, "\x81\xa1b\xc6" + most, "\x81\xa1m\xdf" + most, "\x81\xa1?" + strings.Repeat("\x91", 2000) + "\x00"} {
		stream := request(args)
		cases = append(cases, func() error { return serve(stream) })
	}
	for _, data := range []string{"\xdd" + most, "\xdf" + most, "\xdb" + most, "\xc6" + most, "\xc9" + most + "\x01", strings.Repeat("\x91", 2000)} {
		cases = append(cases, func() error { _, err := Decode([]byte(data), value.MaxDepth); return err })
	}
	for i, try := range cases {
		var err error
		// Repeated, because a pooled buffer that grows a little each time is as bad.
		if size := allocated(func() { _, _, _, err = try(), try(), try(), try() }); err == nil || size > 1<<20 {
			t.Errorf("case %d took %d bytes, and gave %v", i, size, err)
		}
	}
}

func TestBadFramesAreNamed(t *testing.T) {
	for stream, want := range map[string]string{
		"\xff\xff\xff\xff":                   "frame_bytes",
		string(framed("\x93\x02\xa1x\x80")):  "protocol version 2",
		string(framed("\x92\x02\xc0")):       "protocol version 2",
		string(framed("\x92\x01\xa1x")):      "array of 3 items",
		string(framed("\x93\xa1x\xa1x\x80")): "array of 3 items",
		string(framed("")):                   "cut short",
	} {
		if _, _, err := receive([]byte(stream)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v; want %q", stream, err, want)
		}
	}
}

func TestPrintable(t *testing.T) {
	if got := errs.Printable("é\x1b[2J\n\u202e'\""); got != `é\x1b[2J\n\u202e'"` {
		t.Error(got)
	}
}

// Whatever decodes must encode, and then decode to the same bytes again.
func FuzzRequest(f *testing.F) {
	seed, _ := Masked(everyKind())
	f.Add(seed)
	f.Add([]byte("\xd6\x02\xc0000"))
	f.Add([]byte("\x82\xa1l\x91\xa1a\xa1m\x81\xa1a\xa1b"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _, _ = serve(data), serve(framed(string(data))), serve(request(string(data)))
		v, err := Decode(data, value.MaxDepth)
		if err != nil {
			return
		}
		first, err := Masked(v)
		if err != nil {
			t.Fatal(err)
		}
		if v, err = Decode(first, value.MaxDepth); err != nil {
			t.Fatal(err)
		}
		if second, _ := Masked(v); !bytes.Equal(first, second) {
			t.Fatalf("%q became %q", first, second)
		}
	})
}

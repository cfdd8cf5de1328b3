package gpg

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

// A larger plaintext is left to Salt, so that a small message can't fill the memory.
const maxPlaintext = 16 << 20

// Armour on which gpg and the library agree. Each forgives other damage in its own way.
var wellFormed = regexp.MustCompile(`^` + Begin + `[ \t\r]*\n` +
	`(?:[ \t]*(?:Version|Comment): [ -~]{1,200}\r?\n)*[ \t\r]*\n` +
	`(?:[ \t]*[A-Za-z0-9+/]{1,76}={0,2}[ \t\r]*\n)+(?:[ \t]*={1,2}[ \t\r]*\n)?` +
	`[ \t]*(=[A-Za-z0-9+/]{4})[ \t\r]*\n[ \t]*` + end + `\s*$`)

// decrypt returns "" where it is not sure, as it is of an empty plaintext,
// which Salt takes for a failure.
func decrypt(keys openpgp.EntityList, message string) string {
	packets := dearmor(message)
	if !oneMessage(packets) {
		return ""
	}
	details, err := openpgp.ReadMessage(bytes.NewReader(packets), keys, nil, nil)
	if err != nil || details.LiteralData.ForEyesOnly() {
		return ""
	}
	// The library checks the message's integrity when it reaches the end.
	plain, err := io.ReadAll(io.LimitReader(details.UnverifiedBody, maxPlaintext+1))
	if err != nil || len(plain) > maxPlaintext || details.SignatureError != nil {
		return ""
	}
	switch details.LiteralData.Format {
	case 'b':
		return string(plain)
	case 't', 'u':
		return strings.ReplaceAll(string(plain), "\r", "")
	}
	return ""
}

func dearmor(message string) []byte {
	parts := wellFormed.FindStringSubmatch(message)
	if parts == nil {
		return nil
	}
	block, err := armor.Decode(strings.NewReader(message))
	if err != nil {
		return nil
	}
	// gpg checks the checksum. The library only writes it.
	var again strings.Builder
	writer, err := armor.Encode(&again, block.Type, nil)
	if err != nil {
		return nil
	}
	packets, err := io.ReadAll(io.TeeReader(block.Body, writer))
	if err != nil || writer.Close() != nil || !strings.Contains(again.String(), "\n"+parts[1]+"\n") {
		return nil
	}
	return packets
}

// oneMessage reports whether packets are session keys, then encrypted data, and no more.
func oneMessage(packets []byte) bool {
	const sessionKey, protectedData, aeadData = 1, 18, 20
	reader := packet.NewOpaqueReader(bytes.NewReader(packets))
	p, err := reader.Next()
	for err == nil && p.Tag == sessionKey {
		p, err = reader.Next()
	}
	if err != nil || p.Tag != protectedData && p.Tag != aeadData {
		return false
	}
	_, err = reader.Next()
	return errors.Is(err, io.EOF)
}

package envelope

import (
	"bytes"
	"errors"
	"io"

	"filippo.io/age"
)

func ageEncrypt(plain []byte, to []age.Recipient) ([]byte, error) {
	var sealed bytes.Buffer
	w, err := age.Encrypt(&sealed, to...)
	if err != nil {
		return nil, err
	}
	_, err = w.Write(plain)
	err = errors.Join(err, w.Close())
	return sealed.Bytes(), err
}

func ageDecrypt(sealed []byte, with ...age.Identity) ([]byte, error) {
	plain, err := age.Decrypt(bytes.NewReader(sealed), with...)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(plain)
}

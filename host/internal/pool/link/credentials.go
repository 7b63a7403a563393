package link

import (
	"fmt"

	"github.com/nats-io/jwt/v2"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// checkCredentials reads a .creds file before a connection does, whose error would look like one of the network.
// It passes on no error of the parsers, which could quote the secret.
func checkCredentials(path string) error {
	data, err := files.Read(path)
	if err != nil {
		return err
	}
	token, err := jwt.ParseDecoratedJWT(data)
	if err == nil {
		_, err = jwt.DecodeUserClaims(token)
	}
	if err != nil {
		return fmt.Errorf("%s has no NATS user JWT", path)
	}
	if _, err := jwt.ParseDecoratedUserNKey(data); err != nil {
		return fmt.Errorf("%s has no NATS user seed", path)
	}
	return nil
}

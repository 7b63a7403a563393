package link

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/nats-io/jwt/v2"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// checkCredentials reads a .creds file before a connection does, whose error would look like one of the network.
// It passes on no error of the parsers, which could quote the secret.
func checkCredentials(path string) error {
	data, err := files.Read(path)
	if err != nil {
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = failed.Err // without the path, in whose place people paste the secret itself
		}
		return fmt.Errorf("credentials must be the path of a .creds file, and this one cannot be read (%w)", err)
	}
	token, err := jwt.ParseDecoratedJWT(data)
	if err == nil {
		_, err = jwt.DecodeUserClaims(token)
	}
	if err != nil {
		return fmt.Errorf("%s has no NATS user JWT that can be read", path)
	}
	if _, err := jwt.ParseDecoratedUserNKey(data); err != nil {
		return fmt.Errorf("%s has no NATS user seed that can be read", path)
	}
	return nil
}

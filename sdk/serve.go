package sdk

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/apx-runtimes/apx/internal/wire"
)

// Serve is the whole of a plugin's main function. Nothing may be printed to stdout before it.
// Started by hand with --version, the plugin prints its id and version.
func Serve(r Runtime) {
	if slices.Contains(os.Args[1:], "--version") {
		d := r.Describe()
		fmt.Println("apx-runtime-"+d.ID, d.Version)
		return
	}
	go exitWithHost(os.Getppid())
	logger := hclog.New(&hclog.LoggerOptions{Level: hclog.Trace, Output: os.Stderr, JSONFormat: true})
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: wire.Handshake,
		Plugins:         plugin.PluginSet{wire.PluginName: &service{runtime: r}},
		Logger:          logger,
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options, interceptors(logger)...)...)
		},
	})
}

// exitWithHost covers a host that was killed, which go-plugin does not notice.
func exitWithHost(host int) {
	for range time.Tick(time.Second) {
		if os.Getppid() != host {
			os.Exit(1)
		}
	}
}

type service struct {
	plugin.NetRPCUnsupportedPlugin
	runtime Runtime
}

func (s *service) GRPCServer(_ *plugin.GRPCBroker, g *grpc.Server) error {
	wire.RegisterRuntimeServer(g, &server{runtime: s.runtime})
	return nil
}

func (*service) GRPCClient(context.Context, *plugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, status.Error(codes.Unimplemented, "a plugin is not a host")
}

// interceptors give each call the logger, and turn a panic into an error that the user can read.
func interceptors(logger hclog.Logger) []grpc.ServerOption {
	catch := func(err *error) {
		if cause := recover(); cause != nil {
			logger.Error("panic", "cause", cause, "stack", string(debug.Stack()))
			*err = status.Errorf(codes.Internal, "panic: %v", cause)
		}
	}
	return []grpc.ServerOption{
		grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (_ any, err error) {
			defer catch(&err)
			return handle(hclog.WithContext(ctx, logger), request)
		}),
		grpc.StreamInterceptor(func(srv any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
			defer catch(&err)
			return handle(srv, loggedStream{stream, logger})
		}),
	}
}

type loggedStream struct {
	grpc.ServerStream
	logger hclog.Logger
}

func (s loggedStream) Context() context.Context {
	return hclog.WithContext(s.ServerStream.Context(), s.logger)
}

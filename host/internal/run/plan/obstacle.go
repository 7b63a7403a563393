package plan

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run/adapter"
	"github.com/apx-runtimes/apx/internal/probe"
	"github.com/apx-runtimes/apx/sdk"
)

// obstacleTo returns why a plan's CLI cannot be started, or nil.
func (p Planner) obstacleTo(ctx context.Context, plan *Plan) *sdk.Failure {
	if !plan.Plugin.Installed {
		return notInstalled(ctx, plan.Plugin)
	}
	binary := plan.Plugin.Setting.Binary
	interpreter := interpreterOf(binary)
	if interpreter == "" || canRun(interpreter, plan.Env["PATH"]) {
		return preflight(ctx, plan)
	}
	return &sdk.Failure{
		Kind:    sdk.KindNotInstalled,
		Message: fmt.Sprintf("%s needs %s, which is not installed, or not on PATH", binary, interpreter),
		Hint:    fmt.Sprintf("install it, or give this runtime a PATH that has it, under env in %s", home.Abbreviate(p.Store.Home.SettingsPath())),
	}
}

func preflight(ctx context.Context, plan *Plan) *sdk.Failure {
	if plan.Request.Mode == sdk.ModeInteractive {
		return nil
	}
	request := sdk.PreflightRequest{Permission: plan.Request.Permission, ExtraArgs: plan.Request.ExtraArgs}
	failure, err := plan.Plugin.Preflight(ctx, plan.Plugin.Setting, request)
	if err != nil && ctx.Err() == nil {
		return adapter.Failure(err)
	}
	return failure
}

func notInstalled(ctx context.Context, plugin *adapter.Adapter) *sdk.Failure {
	if plugin.Settings.Binary != "" {
		return &sdk.Failure{
			Kind:    sdk.KindNotInstalled,
			Message: plugin.Setting.Binary + " is not an executable that apx can find",
			Hint:    plugin.BinaryHint(),
		}
	}
	failure := &sdk.Failure{Kind: sdk.KindNotInstalled, Message: plugin.Setting.Binary + " is not installed, or not on PATH"}
	if found, err := plugin.Detect(ctx); err == nil && found.InstallHint != "" {
		failure.Hint = "install it: " + found.InstallHint
	}
	return failure
}

// interpreterOf returns the program that a script's first line names, or "" if there is none or that cannot be told.
func interpreterOf(path string) string {
	file, err := files.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	const longestLine = 256 // as much as Linux reads
	line, err := bufio.NewReader(io.LimitReader(file, longestLine)).ReadString('\n')
	command, isScript := strings.CutPrefix(line, "#!")
	words := strings.Fields(command)
	if err != nil || !isScript || len(words) == 0 {
		return ""
	}
	if filepath.Base(words[0]) != "env" {
		return words[0]
	}
	for _, word := range words[1:] {
		if word == "-S" {
			continue
		}
		if strings.HasPrefix(word, "-") || strings.ContainsAny(word, `=$"'`) { // which may change where env looks
			return ""
		}
		return word
	}
	return ""
}

// canRun is true also where only the CLI's own start can tell: env searches relative folders too, and has a default PATH.
func canRun(program, searchPath string) bool {
	_, err := probe.Find(program, searchPath)
	return err == nil || !filepath.IsAbs(program) && len(probe.Folders(searchPath)) != max(1, len(filepath.SplitList(searchPath)))
}

package aider

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/prompt"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

const reply = "Fixed.\n\nAPC_RESULT: done"

func TestModes(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.WriteFile(t, c.Dir, ".git/not-a-repository", "")
	history := "--chat-history-file " + filepath.Join(c.SessionDir, "aider-"+sdktest.UUID+".md")
	sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly), history, "--chat-mode ask --dry-run", "--no-git")
	sdktest.CheckRefused(t, Runtime{}, c, sdktest.Resume(sdk.ModeFollowUp), "history")

	sdktest.WriteFile(t, c.SessionDir, "aider-"+sdktest.UUID+".md", "")
	sdktest.WriteFile(t, c.Dir, ".git/HEAD", "")
	request := sdktest.Resume(sdk.ModeFollowUp)
	request.Prompt = "!rm a"
	command := sdktest.Build(t, Runtime{}, c, request, "--restore-chat-history "+history)
	sdktest.Equal(t, string(command.Files[messageFile]), "Message:\n\n!rm a")
	sdktest.Equal(t, string(command.State), sdktest.UUID)
	sdktest.Equal(t, slices.Contains(command.Args, "--no-git"), false)
	sdktest.Equal(t, slices.Contains(sdktest.Build(t, Runtime{}, c, sdktest.Resume(sdk.ModeInteractive), history).Args, "--yes-always"), false)
}

func TestTheGuardIsRunAsAScriptWherePythonIgnoresItsPath(t *testing.T) {
	const body = "\nfrom aider.main import main\n"
	for script, python := range map[string]string{
		"#!/venv/bin/python" + body:                                 "",
		"#!/bin/sh\n'''exec' '/a b/python' \"$0\" \"$@\"" + body:    "",
		"#!/bin/sh\nexec docker run aider \"$@\"":                   "",
		"#!/venv/bin/python -E" + body:                              "/venv/bin/python|-E",
		"#!/venv/bin/python3.12 -sI" + body:                         "/venv/bin/python3.12|-sI",
		"#!/usr/bin/env -S python3 -E" + body:                       "/usr/bin/env|-S|python3|-E",
		"#!/bin/sh\n'''exec' '/a b/python' -E \"$0\" \"$@\"" + body: "/a b/python|-E",
	} {
		c := sdktest.Context(t)
		c.Binary = sdktest.WriteFile(t, c.Env["HOME"], "aider", script)
		c.Env["PYTHONPATH"] = "/mine"
		command := sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Edit), guardFlag)
		launcher, path := "", c.RunDir+":/mine"
		if python != "" {
			launcher, path = python+"|-u|"+filepath.Join(c.RunDir, guardFile), ""
		}
		sdktest.Equal(t, strings.Join(command.Launcher, "|"), launcher)
		sdktest.Equal(t, command.SetEnv["PYTHONPATH"], path)
	}
}

func TestReadDirsGiveOnlyTheirOwnSmallTextFiles(t *testing.T) {
	c := sdktest.Context(t)
	folder := t.TempDir()
	notes := sdktest.WriteFile(t, folder, "sub/notes.md", "Notes.")
	sdktest.WriteFile(t, folder, "image.png", "\x89PNG\x00")
	sdktest.WriteFile(t, folder, "long.txt", strings.Repeat("x", prompt.MaxFolderBytes+1))
	sdktest.Must(t, os.Symlink(notes, filepath.Join(folder, "link")))
	request := sdktest.Request(sdk.ReadOnly)
	request.ReadDirs = []string{folder}

	command := sdktest.Build(t, Runtime{}, c, request, "--read="+notes)

	sdktest.Equal(t, strings.Count(strings.Join(command.Args, " "), "--read="), 1)
	sdktest.Equal(t, strings.HasSuffix(command.Warnings[0], "3 left out, such as image.png, link, long.txt"), true)
}

func TestRedirectFindsPackagesInTheUsersOwnHome(t *testing.T) {
	for binary, want := range map[string]string{
		"/home/me/.local/bin/aider":              "/home/me/.local",
		"/home/me/Library/Python/3.12/bin/aider": "/home/me/Library/Python/3.12",
	} {
		c := sdk.Context{Binary: binary, Env: map[string]string{"HOME": "/home/me"}}
		redirection, err := Runtime{}.Redirect(t.Context(), c, sdk.ScriptedModel{Home: "/throwaway"})
		sdktest.Must(t, err)
		sdktest.Equal(t, redirection.Env["PYTHONUSERBASE"], want)
	}
}

func TestTranscript(t *testing.T) {
	sdktest.Equal(t, sdktest.TranscriptFile(t, Runtime{}, "testdata/history.md"), "user: Fix it.\n\nNow.\nassistant: "+reply+"\ntool: edit: main.go\ntool_result: Applied edit to main.goedit: main.go")
}

func TestContract(t *testing.T) { sdktest.Run(t, "./cmd/apx-runtime-aider") }

func FuzzOutput(f *testing.F) { sdktest.Fuzz(f, Runtime{}) }

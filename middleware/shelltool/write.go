package shelltool

import (
	"context"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/shellexec"
)

var confirmOversize = mcp.WithBoolean("confirm_oversize", mcp.Description("Set this after an OVERSIZE refusal, if so large a write is intended."))

func writeTool() mcp.Tool {
	return mcp.NewTool("write_file",
		mcp.WithDescription("Write text to a file in the workspace, making any missing directories. The user can undo it."),
		mcp.WithString("path", mcp.Required(), mcp.Description("Absolute, or relative to the shell's working directory.")),
		mcp.WithString("content", mcp.Required(), mcp.Description("The text, exactly as it is to be written.")),
		mcp.WithBoolean("append", mcp.Description("Add to the end of the file, instead of replacing it.")),
		confirmOversize,
		mcp.WithOpenWorldHintAnnotation(false),
		mcp.WithRawOutputSchema(outputSchema),
	)
}

func write(ctx context.Context, c *call) (*shellexec.Result, error) {
	args := c.args
	name, content := args.take("content")
	if content == nil {
		args.fail(`"content" is missing; send "" for an empty file`)
	}
	file := shellexec.File{
		Path: args.text("path"), Content: []byte(decode[string](args, name, content, "a string")),
		Append: args.flag("append"), ConfirmOversize: args.flag("confirm_oversize"), Approver: c.ask,
	}
	c.record.Path = file.Path
	if args.refusal != nil {
		return nil, args.refusal
	}
	return c.session.WriteFile(ctx, file)
}

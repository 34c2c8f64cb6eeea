package shelltool

import (
	"context"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/shellexec"
)

var confirmOversize = mcp.WithBoolean("confirm_oversize",
	mcp.Description("Set this after an OVERSIZE refusal, if so large a write is intended."))

var filePath = mcp.WithString("path", mcp.Required(),
	mcp.Description("Absolute, or relative to the shell's directory."))

func writeTool() mcp.Tool {
	return mcp.NewTool("write_file",
		mcp.WithDescription("Write text to a file in the workspace, making any missing directories. The user can "+
			"undo it."),
		filePath,
		mcp.WithString("content", mcp.Required(), mcp.Description("The text, exactly as it is to be written.")),
		mcp.WithBoolean("append", mcp.Description("Add to the end of the file, instead of replacing it.")),
		confirmOversize,
		mcp.WithOpenWorldHintAnnotation(false),
		mcp.WithRawOutputSchema(sameOutput),
	)
}

func write(ctx context.Context, c *call) (*shellexec.Result, error) {
	args := c.args
	file := shellexec.File{
		Path: args.text("path", "file_path"), Content: []byte(args.required("content")),
		Append: args.flag("append"), ConfirmOversize: args.flag("confirm_oversize"), Approver: c.ask,
	}
	c.record.Path = file.Path
	if args.refusal != nil {
		return nil, args.refusal
	}
	return c.session.WriteFile(ctx, file)
}

func editTool() mcp.Tool {
	return mcp.NewTool("edit_file",
		mcp.WithDescription("Replace exact text in a file, and get the diff. The user can undo it."),
		filePath,
		mcp.WithString("old_text", mcp.Required(), mcp.Description("It must occur once, unless replace_all is set.")),
		mcp.WithString("new_text", mcp.Required()),
		mcp.WithBoolean("replace_all"),
		mcp.WithOpenWorldHintAnnotation(false),
		mcp.WithRawOutputSchema(sameOutput),
	)
}

func edit(ctx context.Context, c *call) (*shellexec.Result, error) {
	args := c.args
	e := shellexec.Edit{
		Path: args.text("path", "file_path"), Old: args.text("old_text", "old_string", "old_str"),
		New: args.required("new_text", "new_string", "new_str"), All: args.flag("replace_all"),
		ConfirmOversize: args.flag("confirm_oversize"), Approver: c.ask,
	}
	c.record.Path = e.Path
	if args.refusal != nil {
		return nil, args.refusal
	}
	return c.session.EditFile(ctx, e)
}

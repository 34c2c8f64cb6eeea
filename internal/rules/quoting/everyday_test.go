package quoting

// everyday holds text of the kinds that tools are sent. A model wrote it.
var everyday = []string{
	// File names.
	"Tom & Jerry (1940).mp4", "holiday clip (1).mov", "report_final-v2.pdf", "Q3 P&L.xlsx", "notes.txt",
	"Don't Look Up.mkv", "[1080p] concert; part 2.mp4", "100% done!.png", "~$budget.xlsx", `C:\Users\kim\clip.mp4`,
	`\\nas\media\clip.mp4`, "/srv/media/2026-03-01 12:30:05.mp4", "app/[id]/page.tsx", "#general.log", "main.c~",
	"R&D/plan {draft}.md", `12" single.flac`, "src/Outer$Inner.class", "a+b=c@2x.png", "rock | pop.m3u",
	// Subjects.
	"Re: Q&A on Friday", "Invoice #1042 (overdue)", "It costs $50", "Price: 50$", "Hello!",
	"Build passed; deploying now",
	`About "Dune"`, "What's next?", "Sales | Week 12", "50% off <today only>", "US$ 20 & up", "Use `make test` first",
	// Bodies.
	"Hi team,\n\nThe release is out.\n\nThanks", "Line one\r\nLine two\r\n", "Agenda:\n- budget\n- hiring\n- Q&A",
	"Dear all,\n\nI'm away until Monday; write to the desk.\n", "> quoted reply\n\nAgreed.", "a\tb\n1\t2",
	"| name | size |\n|---|---|\n| a | 1 |", "Total: $1,200\nDue: 1 May", "She said \"yes\".\nGreat!", `¯\_(ツ)_/¯`,
	// URLs.
	"https://example.test/a?b=1&c=2", "https://example.test/docs#install", "https://example.test/wiki/Go_(game)",
	"https://example.test/a%20b", "https://example.test/~kim/", "https://example.test/odata?$top=5&$skip=10",
	"git@example.test:team/app.git", "mailto:desk@example.test?subject=Hi&body=Hello", "https://example.test/p;v=2",
	// SQL.
	"SELECT Id, Name FROM Account", "SELECT * FROM t WHERE a <> 1;", "SELECT a || b FROM t",
	"SELECT COUNT(*)\nFROM t\nGROUP BY a",
	"SELECT Id FROM Contact WHERE Name LIKE 'A%'", `SELECT "order" FROM t`, "SELECT a FROM t WHERE flags & 4 > 0",
	"SELECT a FROM t WHERE id = $1", "BEGIN; UPDATE t SET a = 1; COMMIT;",
	// Other scripts.
	"会議の資料（最終版）.pdf", "Привет; как дела?", "مرحبا بالعالم", "Τι κάνεις;", "שלום & ברכה", "नमस्ते दुनिया",
	"안녕하세요\n감사합니다",
	"报告.docx", "Café & crème brûlée", "🎉 Launch day 🚀", "l’été « déjà »",
}

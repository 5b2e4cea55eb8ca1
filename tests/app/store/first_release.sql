BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE checks (
	repository_id BIGINT NOT NULL, 
	head TEXT NOT NULL, 
	name TEXT NOT NULL, 
	written TEXT NOT NULL, 
	touched_at DOUBLE, 
	PRIMARY KEY (repository_id, head, name)
);
INSERT INTO "checks" VALUES(3000000007,'844f681e655c01404f99050c45e03648174c7a34','Ally review','{"id":3000001014,"digest":"5b5968690260a3b5","completed":true,"position":null,"unsure":false}',1.79888471185949516293e+09);
INSERT INTO "checks" VALUES(3000000007,'844f681e655c01404f99050c45e03648174c7a34','Ally description','{"id":3000001015,"digest":"6988e27513960f16","completed":true,"position":null,"unsure":false}',1.79888471023293685909e+09);
INSERT INTO "checks" VALUES(3000000007,'ffffffffffffffffffffffffffffffffffffffff','Ally review','{"id":3000001030,"digest":"756a2461671145d6","completed":false,"position":null,"unsure":false}',1.79888471192143392565e+09);
INSERT INTO "checks" VALUES(3000000007,'ffffffffffffffffffffffffffffffffffffffff','Ally description','{"id":3000001031,"digest":"cf5af92ac8f93b3d","completed":true,"position":null,"unsure":false}',1.79888471192626929278e+09);
CREATE TABLE comments (
	repository_id BIGINT NOT NULL, 
	number INTEGER NOT NULL, 
	topic TEXT NOT NULL, 
	body JSON, 
	thread BIGINT, 
	only_edit BOOLEAN NOT NULL, 
	posting BOOLEAN NOT NULL, 
	github_id BIGINT, 
	shown TEXT, 
	PRIMARY KEY (repository_id, number, topic)
);
INSERT INTO "comments" VALUES(3000000007,1,'reply-comment-3000001022','"`d7n7z` is dismissed by `maintainer`: it is injected\n\nLater reviews of this repository will see note 1: the host injects names (for `one.py`)\n\n`/ally forget 1` deletes it.\n\nStill open: 1 blocking finding.\n\n<!-- ally-comment:reply-comment-3000001022 -->"',NULL,0,1,3000001027,'81bca6ddc42144b7');
CREATE TABLE facts (
	"key" TEXT NOT NULL, 
	value JSON, 
	PRIMARY KEY ("key")
);
INSERT INTO "facts" VALUES('installation:3000000008:model','true');
CREATE TABLE gates (
	queue TEXT NOT NULL, 
	installation_id BIGINT NOT NULL, 
	slots INTEGER, 
	served_at DOUBLE NOT NULL, 
	PRIMARY KEY (queue, installation_id)
);
INSERT INTO "gates" VALUES('chores',0,NULL,0.0);
INSERT INTO "gates" VALUES('deliveries',3000000008,NULL,1.79888471190136885646e+09);
INSERT INTO "gates" VALUES('reviews',3000000008,NULL,1.79888471190944528575e+09);
INSERT INTO "gates" VALUES('chores',3000000008,NULL,1.79888471192233777044e+09);
CREATE TABLE jobs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	kind TEXT NOT NULL, 
	queue TEXT NOT NULL, 
	installation_id BIGINT NOT NULL, 
	repository_id BIGINT NOT NULL, 
	number INTEGER NOT NULL, 
	payload JSON, 
	result JSON, 
	lane TEXT, 
	"key" TEXT, 
	state TEXT NOT NULL, 
	rank INTEGER NOT NULL, 
	queued_at DOUBLE NOT NULL, 
	due_at DOUBLE NOT NULL, 
	started_at DOUBLE, 
	finished_at DOUBLE, 
	attempt INTEGER NOT NULL, 
	failures INTEGER NOT NULL, 
	crashes INTEGER NOT NULL, 
	worker_id TEXT, 
	cancelling BOOLEAN NOT NULL, 
	problem TEXT, 
	delivery TEXT
);
INSERT INTO "jobs" VALUES(1,'positions','chores',0,0,0,'null',NULL,'positions:0:0','positions:0:0','waiting',1,1.79888471003308176993e+09,1.79888474003308176992e+09,NULL,NULL,0,0,0,NULL,0,NULL,NULL);
INSERT INTO "jobs" VALUES(2,'expire','chores',0,0,0,'null',NULL,'expire:0:0','expire:0:0','waiting',1,1.79888471003656053547e+09,1.79888831003656053542e+09,NULL,NULL,0,0,0,NULL,0,NULL,NULL);
INSERT INTO "jobs" VALUES(3,'delivery','deliveries',3000000008,3000000007,1,'null','null','pull:3000000007:1',NULL,'done',1,1.79888471003813672061e+09,1.79888471003813672061e+09,1.7988847100451631546e+09,1.79888471013580203061e+09,1,0,0,NULL,0,NULL,NULL);
INSERT INTO "jobs" VALUES(4,'review','reviews',3000000008,3000000007,1,'null','null','review:3000000007:1',NULL,'done',1,1.79888471003813672061e+09,1.79888471009755849831e+09,1.79888471010967588422e+09,1.79888471178639149667e+09,1,0,0,NULL,0,NULL,'504ba512-e17b-4568-a933-62deb402fbba');
INSERT INTO "jobs" VALUES(5,'check','chores',3000000008,3000000007,1,'null','null','check:3000000007:844f681e655c01404f99050c45e03648174c7a34:Ally review','check:3000000007:844f681e655c01404f99050c45e03648174c7a34:Ally review','done',1,1.79888471009873867042e+09,1.79888471009873867042e+09,1.79888471012398982054e+09,1.79888471022750496869e+09,1,0,0,NULL,0,NULL,'504ba512-e17b-4568-a933-62deb402fbba');
INSERT INTO "jobs" VALUES(6,'description','chores',3000000008,3000000007,1,'null','null','description:3000000007:1:42452afba43cc9e4','description:3000000007:1:42452afba43cc9e4','done',1,1.79888471003813672061e+09,1.79888471009907221793e+09,1.79888471012398982054e+09,1.79888471020836710929e+09,1,0,0,NULL,0,NULL,'504ba512-e17b-4568-a933-62deb402fbba');
INSERT INTO "jobs" VALUES(7,'check','chores',3000000008,3000000007,1,'null','null','check:3000000007:844f681e655c01404f99050c45e03648174c7a34:Ally description','check:3000000007:844f681e655c01404f99050c45e03648174c7a34:Ally description','done',1,1.79888471019159650802e+09,1.79888471019159650802e+09,1.7988847101949467659e+09,1.79888471023760271065e+09,1,0,0,NULL,0,NULL,'504ba512-e17b-4568-a933-62deb402fbba');
INSERT INTO "jobs" VALUES(8,'delivery','deliveries',3000000008,3000000007,1,'null','null','pull:3000000007:1',NULL,'done',1,1.79888471177561020848e+09,1.79888471177561020848e+09,1.79888471178315711021e+09,1.79888471179289793962e+09,1,0,0,NULL,0,NULL,NULL);
INSERT INTO "jobs" VALUES(9,'check','chores',3000000008,3000000007,1,'null','null','check:3000000007:844f681e655c01404f99050c45e03648174c7a34:Ally review','check:3000000007:844f681e655c01404f99050c45e03648174c7a34:Ally review','done',1,1.79888471177998018261e+09,1.79888471177998018261e+09,1.79888471178384232521e+09,1.79888471179680299759e+09,1,0,0,NULL,0,NULL,'504ba512-e17b-4568-a933-62deb402fbba');
INSERT INTO "jobs" VALUES(10,'delivery','deliveries',3000000008,3000000007,1,'null','null','pull:3000000007:1',NULL,'done',1,1.79888471178156781195e+09,1.79888471178156781195e+09,1.7988847117930130959e+09,1.79888471179700493813e+09,1,0,0,NULL,0,NULL,NULL);
INSERT INTO "jobs" VALUES(11,'delivery','deliveries',3000000008,3000000007,1,'null','null','pull:3000000007:1',NULL,'done',1,1.79888471178853750227e+09,1.79888471178853750227e+09,1.79888471179707193367e+09,1.79888471179933071139e+09,1,0,0,NULL,0,NULL,NULL);
INSERT INTO "jobs" VALUES(12,'delivery','deliveries',3000000008,3000000007,1,'null','null','pull:3000000007:1',NULL,'done',1,1.79888471183369851114e+09,1.79888471183369851114e+09,1.79888471183511638637e+09,1.79888471184759926799e+09,1,0,0,NULL,0,NULL,NULL);
INSERT INTO "jobs" VALUES(13,'check','chores',3000000008,3000000007,1,'null','null','check:3000000007:844f681e655c01404f99050c45e03648174c7a34:Ally review','check:3000000007:844f681e655c01404f99050c45e03648174c7a34:Ally review','done',1,1.79888471184153604502e+09,1.79888471184153604502e+09,1.79888471184540438656e+09,1.79888471186719036106e+09,1,0,0,NULL,0,NULL,'16250ee5-3737-4de3-b244-63d1ff15c9b7');
INSERT INTO "jobs" VALUES(14,'tidy','chores',3000000008,3000000007,1,'null','null','tidy:3000000007:1','tidy:3000000007:1','done',1,1.79888471184170985217e+09,1.79888471184170985217e+09,1.79888471184540438656e+09,1.79888471186847376821e+09,1,0,0,NULL,0,NULL,'16250ee5-3737-4de3-b244-63d1ff15c9b7');
INSERT INTO "jobs" VALUES(15,'say','chores',3000000008,3000000007,1,'null','null','say:3000000007:1:reply-comment-3000001022','say:3000000007:1:reply-comment-3000001022','done',1,1.79888471184363508224e+09,1.79888471184363508224e+09,1.79888471184540438656e+09,1.7988847118685581684e+09,1,0,0,NULL,0,NULL,'16250ee5-3737-4de3-b244-63d1ff15c9b7');
INSERT INTO "jobs" VALUES(16,'check','chores',3000000008,3000000007,1,'null','null','check:3000000007:844f681e655c01404f99050c45e03648174c7a34:Ally description','check:3000000007:844f681e655c01404f99050c45e03648174c7a34:Ally description','done',1,1.79888471184409260749e+09,1.79888471184409260749e+09,1.79888471184540438656e+09,1.79888471186233639713e+09,1,0,0,NULL,0,NULL,'16250ee5-3737-4de3-b244-63d1ff15c9b7');
INSERT INTO "jobs" VALUES(17,'delivery','deliveries',3000000008,3000000007,1,'null','null','pull:3000000007:1',NULL,'done',1,1.79888471186136126517e+09,1.79888471186136126517e+09,1.79888471186243557929e+09,1.79888471186833381648e+09,1,0,0,NULL,0,NULL,NULL);
INSERT INTO "jobs" VALUES(18,'delivery','deliveries',3000000008,3000000007,1,'null','null','pull:3000000007:1',NULL,'done',1,1.79888471186536288265e+09,1.79888471186536288265e+09,1.79888471186860442164e+09,1.79888471187059450148e+09,1,0,0,NULL,0,NULL,NULL);
INSERT INTO "jobs" VALUES(19,'delivery','deliveries',3000000008,3000000007,2,'null','null','pull:3000000007:2',NULL,'done',1,1.79888471190006780627e+09,1.79888471190006780627e+09,1.7988847119013679028e+09,1.79888471191181039806e+09,1,0,0,NULL,0,NULL,NULL);
INSERT INTO "jobs" VALUES(20,'review','reviews',3000000008,3000000007,2,'null',NULL,'review:3000000007:2',NULL,'waiting',1,1.79888471190006780627e+09,1.79888471195622968675e+09,1.79888471190944433208e+09,NULL,1,0,0,NULL,0,NULL,'b315d657-5312-47f3-8d22-fc89c521775b');
INSERT INTO "jobs" VALUES(21,'check','chores',3000000008,3000000007,2,'null','null','check:3000000007:ffffffffffffffffffffffffffffffffffffffff:Ally review','check:3000000007:ffffffffffffffffffffffffffffffffffffffff:Ally review','done',1,1.79888471190813946723e+09,1.79888471190813946723e+09,1.79888471191040825837e+09,1.79888471192371368406e+09,1,0,0,NULL,0,NULL,'b315d657-5312-47f3-8d22-fc89c521775b');
INSERT INTO "jobs" VALUES(22,'description','chores',3000000008,3000000007,2,'null','null','description:3000000007:2:624dd948f037309c','description:3000000007:2:624dd948f037309c','done',1,1.79888471190006780627e+09,1.79888471190832281111e+09,1.79888471191040825837e+09,1.7988847119235823154e+09,1,0,0,NULL,0,NULL,'b315d657-5312-47f3-8d22-fc89c521775b');
INSERT INTO "jobs" VALUES(23,'check','chores',3000000008,3000000007,2,'null','null','check:3000000007:ffffffffffffffffffffffffffffffffffffffff:Ally description','check:3000000007:ffffffffffffffffffffffffffffffffffffffff:Ally description','done',1,1.79888471192013025285e+09,1.79888471192013025285e+09,1.79888471192233681678e+09,1.79888471192684698107e+09,1,0,0,NULL,0,NULL,'b315d657-5312-47f3-8d22-fc89c521775b');
INSERT INTO "jobs" VALUES(24,'check','chores',3000000008,3000000007,2,'{"head": "ffffffffffffffffffffffffffffffffffffffff", "name": "Ally review"}',NULL,'check:3000000007:ffffffffffffffffffffffffffffffffffffffff:Ally review','check:3000000007:ffffffffffffffffffffffffffffffffffffffff:Ally review','waiting',1,1.79888471195709562298e+09,1.79888471195709562298e+09,NULL,NULL,0,0,0,NULL,0,NULL,NULL);
CREATE TABLE memos (
	repository_id BIGINT NOT NULL, 
	number INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	result JSON, 
	at DOUBLE NOT NULL, 
	PRIMARY KEY (repository_id, number, "key")
);
CREATE TABLE merge_groups (
	repository_id BIGINT NOT NULL, 
	head TEXT NOT NULL, 
	deadline DOUBLE NOT NULL, 
	merge_group TEXT NOT NULL, 
	PRIMARY KEY (repository_id, head)
);
CREATE TABLE notes (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	repository_id BIGINT NOT NULL, 
	note TEXT NOT NULL, 
	author TEXT NOT NULL, 
	created_at DOUBLE NOT NULL
);
INSERT INTO "notes" VALUES(1,3000000007,'{"text":"the host injects names","paths":["one.py"]}','maintainer',1.79888471184251546859e+09);
CREATE TABLE pulls (
	repository_id BIGINT NOT NULL, 
	number INTEGER NOT NULL, 
	open BOOLEAN NOT NULL, 
	head TEXT NOT NULL, 
	record TEXT NOT NULL, 
	ledger TEXT, 
	touched_at DOUBLE, 
	PRIMARY KEY (repository_id, number)
);
INSERT INTO "pulls" VALUES(3000000007,1,1,'844f681e655c01404f99050c45e03648174c7a34','{"installation_id":3000000008,"pull":{"id":3000000009,"number":1,"title":"Change some files","body":"A change.","open":true,"draft":false,"merged":false,"author":{"id":3000000010,"login":"author","is_bot":false},"head_sha":"844f681e655c01404f99050c45e03648174c7a34","head_ref":"change-1","head_repo_id":3000000007,"base_sha":"0408810dc749d7b28d23717c7bbef03c2a063d2e","base_ref":"main","repository":{"id":3000000007,"owner":"org","name":"widgets","full_name":"org/widgets","default_branch":"main","clone_url":"http://github.test/org/widgets.git","html_url":"http://github.test/org/widgets","private":true,"size_kb":1},"labels":[],"requested_reviewers":[],"requested_teams":[],"html_url":"http://github.test/org/widgets/pull/1","created_at":"2027-01-02T10:11:48Z","updated_at":"2027-01-02T10:11:51Z","review_comments":2},"read_at":1798884711.8380325,"due_since":1798884710.0566676,"moved_at":1798884708.0,"insider":true,"unlocked":false,"paused":false,"switched_at":[0.0,0.0],"owed":null,"dormant_head":null,"hold":null,"exemption":null,"override":null,"description":{"of":"42452afba43cc9e4","head":"844f681e655c01404f99050c45e03648174c7a34","check":{"title":"The description is complete","summary":"The description is complete.","conclusion":"success","running":false}},"bot_requests":0,"threads":{"d7n7z":"dismissed","d9x4h":"open"}}','{"version":1,"head":"844f681e655c01404f99050c45e03648174c7a34","base":"0408810dc749d7b28d23717c7bbef03c2a063d2e","round":1,"entries":[{"finding":{"id":"d7n7z","severity":"important","lens":"analyzers","rule":"ruff/F821","path":"one.py","line":1,"end_line":null,"message":"Undefined name `first_mistake`.","remedy":"Define or import the name, or correct its spelling; running this line raises `NameError`.","evidence":"print(first_mistake)","symbol":"","replacement":null,"raised_by":"","blocking":true,"on_diff":true},"state":"dismissed","first_head":"844f681e655c01404f99050c45e03648174c7a34","ordinal":1,"by":"maintainer","reason":"it is injected","evidence":"","round":1,"anchor":{"line":"txKQ","span":"uEyOOl","length":1,"before":"","after":"ZL4x","owner":"","header":"","twins":1,"nth":0,"rivals":"","copies":"","origin":"one.py","base":"","added":true},"lost":false,"present_in":["8Df7xz2i"],"closed_look":"","cure":null},{"finding":{"id":"d9x4h","severity":"important","lens":"analyzers","rule":"ruff/F821","path":"one.py","line":2,"end_line":null,"message":"Undefined name `second_mistake`.","remedy":"Define or import the name, or correct its spelling; running this line raises `NameError`.","evidence":"print(second_mistake)","symbol":"","replacement":null,"raised_by":"","blocking":true,"on_diff":true},"state":"open","first_head":"844f681e655c01404f99050c45e03648174c7a34","ordinal":2,"by":"","reason":"","evidence":"","round":1,"anchor":{"line":"ZL4x","span":"1E6XIB","length":1,"before":"txKQ","after":"","owner":"","header":"","twins":1,"nth":0,"rivals":"","copies":"","origin":"one.py","base":"","added":true},"lost":false,"present_in":["8Df7xz2i"],"closed_look":"","cure":null}],"read":{"one.py":{"base":"","blob":"7a2a12ad7c7fdd9bc42bfb41c34f","hunks":[[0,0,"ZD0AEi77SS2xdPQUqCdm"]],"passages":"ppVc","effort":"standard","lenses_off":[],"lenses_added":[],"due":false}},"read_head":"844f681e655c01404f99050c45e03648174c7a34","asked":"k0IFJXITq0BWE4qwvCmH","summary":"It changes code.","unsaid":""}',1.79888471186463761329e+09);
INSERT INTO "pulls" VALUES(3000000007,2,1,'ffffffffffffffffffffffffffffffffffffffff','{"installation_id":3000000008,"pull":{"id":3000000012,"number":2,"title":"Change some files","body":"A change.","open":true,"draft":false,"merged":false,"author":{"id":3000000010,"login":"author","is_bot":false},"head_sha":"ffffffffffffffffffffffffffffffffffffffff","head_ref":"change-2","head_repo_id":3000000007,"base_sha":"0408810dc749d7b28d23717c7bbef03c2a063d2e","base_ref":"main","repository":{"id":3000000007,"owner":"org","name":"widgets","full_name":"org/widgets","default_branch":"main","clone_url":"http://github.test/org/widgets.git","html_url":"http://github.test/org/widgets","private":true,"size_kb":1},"labels":[],"requested_reviewers":[],"requested_teams":[],"html_url":"http://github.test/org/widgets/pull/2","created_at":"2027-01-02T10:11:48Z","updated_at":"2027-01-02T10:11:48Z","review_comments":0},"read_at":1798884711.903595,"due_since":1798884711.903595,"moved_at":1798884708.0,"insider":true,"unlocked":false,"paused":false,"switched_at":[0.0,0.0],"owed":null,"dormant_head":null,"hold":null,"exemption":null,"override":null,"description":{"of":"624dd948f037309c","head":"ffffffffffffffffffffffffffffffffffffffff","check":{"title":"The description is complete","summary":"The description is complete.","conclusion":"success","running":false}},"bot_requests":0,"threads":{}}',NULL,1.79888471192032814026e+09);
CREATE TABLE repositories (
	id BIGINT NOT NULL, 
	installation_id BIGINT NOT NULL, 
	first_seen_at DOUBLE NOT NULL, 
	repository TEXT NOT NULL, 
	config TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "repositories" VALUES(3000000007,3000000008,1.79888471008940935141e+09,'{"id":3000000007,"owner":"org","name":"widgets","full_name":"org/widgets","default_branch":"main","clone_url":"http://github.test/org/widgets.git","html_url":"http://github.test/org/widgets","private":true,"size_kb":1}','{"settings":{"review":{"ignore":[],"block_on":"important","effort":"standard","lenses":{},"paths":[],"max_suggestions":3,"auto":true,"outsiders":"ask","exempt":{"authors":[],"labels":[],"base_branches":[]},"request_aliases":[],"priority_labels":[],"event":"comment","inline_suggestions":false},"description":{"enabled":true,"gate_review":false,"require":{"sections":[],"boxes":[],"all_boxes":false,"min_words":0,"linked_issue":false},"exempt":{"dependency_bots":true,"reverts":true,"authors":[],"labels":[],"title_prefixes":[]},"trackers":[],"closing_keywords":true,"claims":true,"rules":{"title_pattern":null,"tests_with_source":false,"lockfile_with_manifest":false}},"commands":{"dismissers":[],"overriders":[],"exclude_author":false},"sweep":{"remind_after":"90m","reviewers":[],"remind_humans_after":null,"conflicts":true}},"mistakes":[],"files":[]}');
CREATE TABLE reviews (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	installation_id BIGINT NOT NULL, 
	repository_id BIGINT NOT NULL, 
	number INTEGER NOT NULL, 
	head TEXT NOT NULL, 
	current BOOLEAN NOT NULL, 
	"order" TEXT NOT NULL, 
	status TEXT NOT NULL, 
	job_id BIGINT, 
	runs INTEGER NOT NULL, 
	problem TEXT, 
	verdict TEXT, 
	report TEXT, 
	ledger TEXT, 
	posting BOOLEAN NOT NULL, 
	post TEXT, 
	timeline JSON, 
	queued_at DOUBLE NOT NULL, 
	started_at DOUBLE, 
	finished_at DOUBLE
);
INSERT INTO "reviews" VALUES(1,3000000008,3000000007,1,'844f681e655c01404f99050c45e03648174c7a34',1,'{"key":"7a8cd8255f794345","head":"844f681e655c01404f99050c45e03648174c7a34","base_ref":"main","current":true,"trusted":true,"rules":"4720b3de75cf75f0","asked_by":null,"focus":"","again":false,"afresh":false}','done',4,1,NULL,'blocked','{"version":1,"head":"844f681e655c01404f99050c45e03648174c7a34","base":"0408810dc749d7b28d23717c7bbef03c2a063d2e","verdict":"blocked","model":"openai-chat:stub","findings":[{"id":"d9x4h","severity":"important","lens":"analyzers","rule":"ruff/F821","path":"one.py","line":2,"end_line":null,"message":"Undefined name `second_mistake`.","remedy":"Define or import the name, or correct its spelling; running this line raises `NameError`.","evidence":"print(second_mistake)","symbol":"","replacement":null,"raised_by":"","blocking":true,"on_diff":true}],"repeated":[],"reopened":[],"dispositions":[],"dismissed":1,"lenses":[{"name":"code","state":"ran","note":""},{"name":"tests","state":"ran","note":""},{"name":"comments","state":"skipped","note":"nothing to read"},{"name":"errors","state":"ran","note":""},{"name":"types","state":"skipped","note":"nothing to read"},{"name":"structure","state":"ran","note":""},{"name":"analyzers","state":"ran","note":""}],"in_scope":1,"unread":[],"skipped":[],"problems":[],"summary":"It changes code.","answers":[],"walkthrough":[],"strengths":[],"advice":[],"since":null,"carried":false,"no_lens":false,"dropped":[],"usage":{"requests":1,"input_tokens":1558,"output_tokens":11,"cost":null},"seconds":0.0884464669998124}',NULL,1,'{"id":3000001016,"url":"http://github.test/org/widgets/pull/1#pullrequestreview-3000001016","event":"COMMENT","anchored":true}','[[0.0, "started", "fetch", ""], [0.081, "finished", "fetch", ""], [1.487, "started", "analyzers", ""], [1.501, "started", "code, tests, errors, structure", "openai-chat:stub"], [1.553, "finished", "analyzers", ""], [1.553, "finished", "code, tests, errors, structure", "openai-chat:stub"]]',1.79888471003813672061e+09,1.79888471010967588422e+09,1.79888471177697896962e+09);
INSERT INTO "reviews" VALUES(2,3000000008,3000000007,2,'ffffffffffffffffffffffffffffffffffffffff',1,'{"key":"f69814371d251197","head":"ffffffffffffffffffffffffffffffffffffffff","base_ref":"main","current":true,"trusted":true,"rules":"4720b3de75cf75f0","asked_by":null,"focus":"","again":false,"afresh":false}','queued',20,1,NULL,NULL,NULL,NULL,0,NULL,'[[0.0, "started", "fetch", ""], [0.021, "finished", "fetch", ""], [0.026, "started", "analyzers", ""], [0.028, "started", "code, tests, errors, structure", "openai-chat:stub"], [0.042, "finished", "code, tests, errors, structure", "openai-chat:stub"]]',1.79888471190006780627e+09,1.79888471190944433208e+09,NULL);
CREATE TABLE seen (
	"key" TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "seen" VALUES('delivery:504ba512-e17b-4568-a933-62deb402fbba',1.79888471003771734232e+09);
INSERT INTO "seen" VALUES('delivery:f09ef602-06b9-4192-a555-315a4e47efa2',1.79888471177545428278e+09);
INSERT INTO "seen" VALUES('delivery:43831797-76fe-4098-b5eb-dc2367e56546',1.79888471178148126603e+09);
INSERT INTO "seen" VALUES('delivery:c527463d-46a8-4fbc-8625-939426f2ed56',1.7988847117883589268e+09);
INSERT INTO "seen" VALUES('delivery:16250ee5-3737-4de3-b244-63d1ff15c9b7',1.79888471183359503749e+09);
INSERT INTO "seen" VALUES('request:3000000007:comment-3000001022',1.79888471184054493908e+09);
INSERT INTO "seen" VALUES('delivery:05d25814-e118-4bbb-a8c6-a8890e66cc8a',1.79888471186127638819e+09);
INSERT INTO "seen" VALUES('delivery:e1cf5ed9-f7ee-4239-b66e-a27a175f21ba',1.79888471186529350282e+09);
INSERT INTO "seen" VALUES('delivery:b315d657-5312-47f3-8d22-fc89c521775b',1.79888471189998197553e+09);
CREATE TABLE spend (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	installation_id BIGINT NOT NULL, 
	repository_id BIGINT NOT NULL, 
	number INTEGER NOT NULL, 
	purpose TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	tokens BIGINT NOT NULL, 
	dollars DOUBLE NOT NULL
);
INSERT INTO "spend" VALUES(1,3000000008,3000000007,1,'7a8cd8255f794345',1.79888471167378306394e+09,1569,0.0);
INSERT INTO "spend" VALUES(2,3000000008,3000000007,2,'f69814371d251197',1.79888471194568157198e+09,1513,0.0);
CREATE TABLE swept (
	repository_id BIGINT NOT NULL, 
	state TEXT NOT NULL, 
	PRIMARY KEY (repository_id)
);
CREATE TABLE tallies (
	measure TEXT NOT NULL, 
	day INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	amount DOUBLE NOT NULL, 
	PRIMARY KEY (measure, day, name)
);
INSERT INTO "tallies" VALUES('metrics',0,'writes',19.0);
INSERT INTO "tallies" VALUES('metrics',0,'writing',1.70125151998036017175e-01);
INSERT INTO "tallies" VALUES('metrics',0,'wait deliveries 0.05',8.0);
INSERT INTO "tallies" VALUES('metrics',0,'wait deliveries sum',4.158687591552734375e-02);
INSERT INTO "tallies" VALUES('metrics',0,'wait chores 0.05',11.0);
INSERT INTO "tallies" VALUES('metrics',0,'wait chores sum',0.0745859146118164);
INSERT INTO "tallies" VALUES('metrics',0,'wait reviews 0.05',2.0);
INSERT INTO "tallies" VALUES('metrics',0,'wait reviews sum',1.38127803802490234375e-02);
INSERT INTO "tallies" VALUES('metrics',0,'attempts delivery done',8.0);
INSERT INTO "tallies" VALUES('metrics',0,'attempts description done',2.0);
INSERT INTO "tallies" VALUES('metrics',0,'attempts check done',7.0);
INSERT INTO "tallies" VALUES('spend',20820,'tokens',3082.0);
INSERT INTO "tallies" VALUES('metrics',0,'review 2.5',1.0);
INSERT INTO "tallies" VALUES('metrics',0,'review sum',1.73884224891662597656e+00);
INSERT INTO "tallies" VALUES('metrics',0,'reviews blocked',1.0);
INSERT INTO "tallies" VALUES('metrics',0,'stage analyzers 0.25',1.0);
INSERT INTO "tallies" VALUES('metrics',0,'stage analyzers sum',6.59999999999998365751e-02);
INSERT INTO "tallies" VALUES('metrics',0,'stage fetch 0.25',1.0);
INSERT INTO "tallies" VALUES('metrics',0,'stage fetch sum',0.081);
INSERT INTO "tallies" VALUES('metrics',0,'stage lenses 0.25',1.0);
INSERT INTO "tallies" VALUES('metrics',0,'stage lenses sum',5.20000000000000461852e-02);
INSERT INTO "tallies" VALUES('metrics',0,'stage publish 0.25',1.0);
INSERT INTO "tallies" VALUES('metrics',0,'stage publish sum',1.14303085327148501448e-01);
INSERT INTO "tallies" VALUES('seconds',20820,'1.732',1.0);
INSERT INTO "tallies" VALUES('metrics',0,'attempts review done',1.0);
INSERT INTO "tallies" VALUES('dismissed',0,'analyzers',1.0);
INSERT INTO "tallies" VALUES('metrics',0,'attempts say done',1.0);
INSERT INTO "tallies" VALUES('metrics',0,'attempts tidy done',1.0);
INSERT INTO "tallies" VALUES('metrics',0,'attempts review released',1.0);
CREATE TABLE watches (
	repository_id BIGINT NOT NULL, 
	number INTEGER NOT NULL, 
	reminded_head TEXT, 
	watch TEXT NOT NULL, 
	PRIMARY KEY (repository_id, number)
);
CREATE TABLE workers (
	id TEXT NOT NULL, 
	started_at DOUBLE NOT NULL, 
	heartbeat_at DOUBLE NOT NULL, 
	lease DOUBLE NOT NULL, 
	capacity INTEGER NOT NULL, 
	concurrency INTEGER NOT NULL, 
	PRIMARY KEY (id)
);
CREATE INDEX jobs_due ON jobs (state, queue, due_at);
CREATE INDEX jobs_line ON jobs (state, queue, installation_id, rank, queued_at, id);
CREATE INDEX jobs_lane ON jobs (lane, state);
CREATE INDEX jobs_key ON jobs ("key", state);
CREATE INDEX jobs_finished ON jobs (finished_at);
CREATE INDEX gates_turn ON gates (queue, served_at, installation_id);
CREATE INDEX seen_at ON seen (at);
CREATE INDEX repositories_installation ON repositories (installation_id);
CREATE INDEX pulls_head ON pulls (repository_id, head);
CREATE INDEX pulls_touched ON pulls (touched_at, open);
CREATE INDEX reviews_installation ON reviews (installation_id, finished_at);
CREATE INDEX reviews_job ON reviews (job_id);
CREATE INDEX reviews_finished ON reviews (finished_at);
CREATE INDEX reviews_listing ON reviews (id, repository_id, number, status, verdict);
CREATE INDEX reviews_pull ON reviews (repository_id, number, id);
CREATE INDEX checks_touched ON checks (touched_at);
CREATE INDEX notes_repository ON notes (repository_id);
CREATE INDEX spend_day ON spend (installation_id, at, tokens, dollars);
CREATE INDEX spend_pull ON spend (repository_id, number);
CREATE INDEX watches_reminded ON watches (repository_id, reminded_head);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('jobs',24);
INSERT INTO "sqlite_sequence" VALUES('reviews',2);
INSERT INTO "sqlite_sequence" VALUES('spend',2);
INSERT INTO "sqlite_sequence" VALUES('notes',1);
COMMIT;

BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE audit (
	id INTEGER NOT NULL, 
	at DOUBLE NOT NULL, 
	action TEXT NOT NULL, 
	party TEXT NOT NULL, 
	series_uid TEXT, 
	detail TEXT NOT NULL, 
	CONSTRAINT pk_audit PRIMARY KEY (id)
);
INSERT INTO "audit" VALUES(1,1.79917534128793907169e+09,'received','PACS at 127.0.0.1','2.25.229512585029968718621454528027692588125','30 images');
INSERT INTO "audit" VALUES(2,1.79917534465114617352e+09,'received','PACS at 127.0.0.1','2.25.215706507987675962930430795183484724979','62 images');
INSERT INTO "audit" VALUES(3,1.79917534579944467547e+09,'sent','PACS','2.25.215706507987675962930430795183484724979','revision 1: lung.seg.dcm, airway.seg.dcm, diaphragm.seg.dcm, emphysema.seg.dcm, report.sr.dcm');
INSERT INTO "audit" VALUES(4,1.79917534643742561342e+09,'received','PACS at 127.0.0.1','2.25.130880756658929876990997962919413616498','62 images');
INSERT INTO "audit" VALUES(5,1.7991753477750477791e+09,'received','PACS at 127.0.0.1','2.25.146728572243532426730718712470708955566','62 images');
CREATE TABLE deliveries (
	id INTEGER NOT NULL, 
	revision_id INTEGER NOT NULL, 
	destination TEXT NOT NULL, 
	settled JSON NOT NULL, 
	strikes INTEGER NOT NULL, 
	reason TEXT NOT NULL, 
	job TEXT, 
	enqueued BOOLEAN NOT NULL, 
	CONSTRAINT pk_deliveries PRIMARY KEY (id), 
	CONSTRAINT fk_deliveries_revision_id FOREIGN KEY(revision_id) REFERENCES revisions (id), 
	CONSTRAINT uq_deliveries_revision_id_destination UNIQUE (revision_id, destination)
);
INSERT INTO "deliveries" VALUES(1,1,'PACS','{"lung.seg.dcm": "", "airway.seg.dcm": "", "diaphragm.seg.dcm": "", "emphysema.seg.dcm": "", "report.sr.dcm": ""}',0,'',NULL,1);
INSERT INTO "deliveries" VALUES(2,2,'PACS','{}',0,'it does not answer; trying again','e304c893420b43aaa2a4a596b653b7f2',1);
CREATE TABLE executors (
	name TEXT NOT NULL, 
	seen_at DOUBLE NOT NULL, 
	CONSTRAINT pk_executors PRIMARY KEY (name)
);
CREATE TABLE revisions (
	id INTEGER NOT NULL, 
	series_uid TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	replaces TEXT, 
	created_at DOUBLE NOT NULL, 
	written_at DOUBLE NOT NULL, 
	seconds DOUBLE NOT NULL, 
	low_mm DOUBLE NOT NULL, 
	high_mm DOUBLE NOT NULL, 
	span_digest TEXT NOT NULL, 
	scores JSON NOT NULL, 
	has_files BOOLEAN NOT NULL, 
	CONSTRAINT pk_revisions PRIMARY KEY (id), 
	CONSTRAINT fk_revisions_series_uid FOREIGN KEY(series_uid) REFERENCES series (uid), 
	CONSTRAINT uq_revisions_fingerprint UNIQUE (fingerprint)
);
INSERT INTO "revisions" VALUES(1,'2.25.215706507987675962930430795183484724979','ddcd8225997370106b24fc1c4aa95a448b7ccd94d8097f6bb9b7afd68e7c237d',1,NULL,1.79917534570845293996e+09,1.79917534570845293996e+09,5.5796209900017856853e-01,-106.0,146.0,'9d629ad7951408ec4f88cb828d4830b0476beb8e6270169e9a2392cdfda678e0','{"format": 1, "software": {"name": "emphysema-node", "version": "0.1.0", "notice": "For research use. Not a cleared medical device. No score is a diagnosis."}, "series_instance_uid": "2.25.215706507987675962930430795183484724979", "study_instance_uid": "2.25.23489459147520513253141828413008081243", "revision": 1, "patient": {"id": "PHANTOM", "issuer": "", "birth_date": "", "sex": "O"}, "scan": {"study_date": "20260101", "study_time": "120000", "accession_number": "", "series_number": 3, "series_description": "Generated chest", "acquisition": "", "manufacturer": "", "model": "", "kernel": "", "slices": 62, "thickness_mm": 4.0, "thickness_source": "SliceThickness", "step_mm": 4.0}, "threshold_hu": -950, "method": {"normalize_noise": true, "thresholds_hu": [-950, -910], "percentiles": [15]}, "warnings": [{"code": "thick_slices", "message": "Slices are 4 mm thick, which hides small holes."}, {"code": "expiration", "message": "The lungs look underinflated (2452 mL at -847 HU). The index may read low."}, {"code": "fractal_unmeasured", "message": "D in 2D is null, for too few clusters, in: both, right, left, right upper third, right middle third, right lower third, left upper third, left middle third, left lower third."}, {"code": "fractal_unmeasured", "message": "D in 3D is null, for too few clusters, in: right lower third, left lower third."}], "regions": {"both": {"volume_ml": 2452.336, "mass_g": 413.671, "emphysema_index_percent": 1.047, "laa950_percent": 1.047, "laa910_percent": 1.567, "perc15_hu": -873, "mean_hu": -831.316, "upper_minus_lower_percent": 1.022, "fractal_d_2d": null, "fractal_r2_2d": null, "clusters_2d": null, "fractal_d_3d": 0.594, "fractal_r2_3d": 0.775, "clusters_3d": 38, "largest_cluster_ml": 3.568, "adaptive_percent": 1.046, "below_adaptive_percent": 1.067, "adaptive_exceeds_normal": false, "as_scanned": {"laa950_percent": 1.047, "laa910_percent": 1.567, "perc15_hu": -873, "mean_hu": -831.316}}, "right": {"volume_ml": 1249.872, "mass_g": 209.989, "emphysema_index_percent": 1.095, "laa950_percent": 1.095, "laa910_percent": 1.614, "perc15_hu": -873, "mean_hu": -831.992, "upper_minus_lower_percent": 1.507, "fractal_d_2d": null, "fractal_r2_2d": null, "clusters_2d": null, "fractal_d_3d": 0.493, "fractal_r2_3d": 0.839, "clusters_3d": 20, "largest_cluster_ml": 3.344, "adaptive_percent": 1.097, "below_adaptive_percent": 1.115, "adaptive_exceeds_normal": false, "as_scanned": {"laa950_percent": 1.095, "laa910_percent": 1.614, "perc15_hu": -873, "mean_hu": -831.992}}, "left": {"volume_ml": 1202.464, "mass_g": 203.682, "emphysema_index_percent": 0.998, "laa950_percent": 0.998, "laa910_percent": 1.518, "perc15_hu": -873, "mean_hu": -830.613, "upper_minus_lower_percent": 0.517, "fractal_d_2d": null, "fractal_r2_2d": null, "clusters_2d": null, "fractal_d_3d": 0.48, "fractal_r2_3d": 0.761, "clusters_3d": 18, "largest_cluster_ml": 3.568, "adaptive_percent": 0.993, "below_adaptive_percent": 1.017, "adaptive_exceeds_normal": false, "as_scanned": {"laa950_percent": 0.998, "laa910_percent": 1.518, "perc15_hu": -873, "mean_hu": -830.613}}, "right_upper_third": {"volume_ml": 416.624, "mass_g": 70.845, "emphysema_index_percent": 1.507, "laa950_percent": 1.507, "laa910_percent": 2.014, "perc15_hu": -872, "mean_hu": -829.956, "fractal_d_2d": null, "fractal_r2_2d": null, "clusters_2d": null, "fractal_d_3d": 0.335, "fractal_r2_3d": 0.851, "clusters_3d": 8, "largest_cluster_ml": 3.168, "adaptive_percent": 1.522, "below_adaptive_percent": 1.545, "adaptive_exceeds_normal": false, "as_scanned": {"laa950_percent": 1.507, "laa910_percent": 2.014, "perc15_hu": -872, "mean_hu": -829.956}}, "right_middle_third": {"volume_ml": 416.624, "mass_g": 67.412, "emphysema_index_percent": 1.776, "laa950_percent": 1.776, "laa910_percent": 2.467, "perc15_hu": -874, "mean_hu": -838.195, "fractal_d_2d": null, "fractal_r2_2d": null, "clusters_2d": null, "fractal_d_3d": 0.524, "fractal_r2_3d": 0.917, "clusters_3d": 12, "largest_cluster_ml": 3.344, "adaptive_percent": 1.769, "below_adaptive_percent": 1.8, "adaptive_exceeds_normal": false, "as_scanned": {"laa950_percent": 1.776, "laa910_percent": 2.467, "perc15_hu": -874, "mean_hu": -838.195}}, "right_lower_third": {"volume_ml": 416.624, "mass_g": 71.733, "emphysema_index_percent": 0.0, "laa950_percent": 0.0, "laa910_percent": 0.362, "perc15_hu": -873, "mean_hu": -827.824, "fractal_d_2d": null, "fractal_r2_2d": null, "clusters_2d": null, "fractal_d_3d": null, "fractal_r2_3d": null, "clusters_3d": null, "largest_cluster_ml": 0.0, "adaptive_percent": 0.0, "below_adaptive_percent": 0.0, "adaptive_exceeds_normal": false, "as_scanned": {"laa950_percent": 0.0, "laa910_percent": 0.362, "perc15_hu": -873, "mean_hu": -827.824}}, "left_upper_third": {"volume_ml": 400.821, "mass_g": 69.537, "emphysema_index_percent": 0.838, "laa950_percent": 0.838, "laa910_percent": 1.233, "perc15_hu": -871, "mean_hu": -826.514, "fractal_d_2d": null, "fractal_r2_2d": null, "clusters_2d": null, "fractal_d_3d": 0.395, "fractal_r2_3d": 0.838, "clusters_3d": 8, "largest_cluster_ml": 1.712, "adaptive_percent": 0.834, "below_adaptive_percent": 0.866, "adaptive_exceeds_normal": false, "as_scanned": {"laa950_percent": 0.838, "laa910_percent": 1.233, "perc15_hu": -871, "mean_hu": -826.514}}, "left_middle_third": {"volume_ml": 400.821, "mass_g": 65.221, "emphysema_index_percent": 1.835, "laa950_percent": 1.835, "laa910_percent": 2.528, "perc15_hu": -874, "mean_hu": -837.282, "fractal_d_2d": null, "fractal_r2_2d": null, "clusters_2d": null, "fractal_d_3d": 0.433, "fractal_r2_3d": 0.854, "clusters_3d": 9, "largest_cluster_ml": 3.568, "adaptive_percent": 1.816, "below_adaptive_percent": 1.855, "adaptive_exceeds_normal": false, "as_scanned": {"laa950_percent": 1.835, "laa910_percent": 2.528, "perc15_hu": -874, "mean_hu": -837.282}}, "left_lower_third": {"volume_ml": 400.821, "mass_g": 68.924, "emphysema_index_percent": 0.321, "laa950_percent": 0.321, "laa910_percent": 0.794, "perc15_hu": -874, "mean_hu": -828.043, "fractal_d_2d": null, "fractal_r2_2d": null, "clusters_2d": null, "fractal_d_3d": null, "fractal_r2_3d": null, "clusters_3d": null, "largest_cluster_ml": 0.336, "adaptive_percent": 0.328, "below_adaptive_percent": 0.329, "adaptive_exceeds_normal": false, "as_scanned": {"laa950_percent": 0.321, "laa910_percent": 0.794, "perc15_hu": -874, "mean_hu": -828.043}}}, "emphysema": {"volume_ml": 25.68}, "adaptive": {"threshold_hu": -946.054, "error_percent": 0.304, "air_missed_percent": 0.324, "tissue_flagged_percent": 0.301, "air_missed_at_950_percent": 0.57, "tissue_flagged_at_950_percent": 0.277, "air_weight_percent": 0.783, "air_fit_distance": 0.024, "lung_fit_distance": 0.038}, "diaphragm": {"ldhr": 5.025, "der_coronal": 2.216, "der_sagittal": 2.987, "der_mean": 2.602, "dome_height_mm": 37.009, "lung_height_mm": 185.971, "right": {"ldhr": 5.023, "der_coronal": 2.215, "der_sagittal": 2.989, "der_mean": 2.602, "dome_height_mm": 37.016, "lung_height_mm": 185.915}, "left": {"ldhr": 5.028, "der_coronal": 2.216, "der_sagittal": 2.986, "der_mean": 2.601, "dome_height_mm": 37.002, "lung_height_mm": 186.028}}, "airways": {"volume_ml": 24.032}, "noise": {"measured_hu": 1.401, "remaining_hu": 1.401, "overshoot_hu": 0.0, "fine_gain": 1.0, "middle_gain": 1.0, "broad_gain": 1.0}, "calibration": {"air_hu": -1000.0, "blood_hu": 46.0}}',1);
INSERT INTO "revisions" VALUES(2,'2.25.130880756658929876990997962919413616498','5453d4cdf7ebc9f6f125cea40cc28ace3180773f97e387f5beb504aa445db5b2',1,NULL,1.79917534743109416958e+09,1.79917534743109416958e+09,4.85397197000565938651e-01,-106.0,146.0,'c8e69e9529634aa20bd4b0ff212960f3725c698cd6d579e9b42bb1d6d6bdd51f','{"format": 1, "software": {"name": "emphysema-node", "version": "0.1.0", "notice": "For research use. Not a cleared medical device. No score is a diagnosis."}, "series_instance_uid": "2.25.130880756658929876990997962919413616498", "study_instance_uid": "2.25.169499033269792931109795799828651862745", "revision": 1, "patient": {"id": "PHANTOM", "issuer": "", "birth_date": "", "sex": "O"}, "scan": {"study_date": "20260101", "study_time": "120000", "accession_number": "", "series_number": 2, "series_description": "Generated chest", "acquisition": "", "manufacturer": "", "model": "", "kernel": "", "slices": 62, "thickness_mm": 4.0, "thickness_source": "SliceThickness", "step_mm": 4.0}, "threshold_hu": -950, "method": {"normalize_noise": true, "thresholds_hu": [-950, -910], "percentiles": [15]}, "warnings": [{"code": "thick_slices", "message": "Slices are 4 mm thick, which hides small holes."}, {"code": "expiration", "message": "The lungs look underinflated (2452 mL at -847 HU). The index may read low."}, {"code": "fractal_unmeasured", "message": "D in 2D is null, for too few clusters, in: both, right, left, right upper third, right middle third, right lower third, left upper third, left middle third, left lower third."}, {"code": "fractal_unmeasured", "message": "D in 3D is null, for too few clusters, in: right lower third, left lower third."}], "regions": {"both": {"volume_ml": 2452.336, "mass_g": 413.671, "emphysema_index_percent": 1.047, "laa950_percent": 1.047, "laa910_percent": 1.567, "perc15_hu": -873, "mean_hu": -831.316, "upper_minus_lower_percent": 1.022, "fractal_d_2d": null, "fractal_r2_2d": null, "clusters_2d": null, "fractal_d_3d": 0.594, "fractal_r2_3d": 0.775, "clusters_3d": 38, "largest_cluster_ml": 3.568, "adaptive_percent": 1.046, "below_adaptive_percent": 1.067, "adaptive_exceeds_normal": false, "as_scanned": {"laa950_percent": 1.047, "laa910_percent": 1.567, "perc15_hu": -873, "mean_hu": -831.316}}, "right": {"volume_ml": 1249.872, "mass_g": 209.989, "emphysema_index_percent": 1.095, "laa950_percent": 1.095, "laa910_percent": 1.614, "perc15_hu": -873, "mean_hu": -831.992, "upper_minus_lower_percent": 1.507, "fractal_d_2d": null, "fractal_r2_2d": null, "clusters_2d": null, "fractal_d_3d": 0.493, "fractal_r2_3d": 0.839, "clusters_3d": 20, "largest_cluster_ml": 3.344, "adaptive_percent": 1.097, "below_adaptive_percent": 1.115, "adaptive_exceeds_normal": false, "as_scanned": {"laa950_percent": 1.095, "laa910_percent": 1.614, "perc15_hu": -873, "mean_hu": -831.992}}, "left": {"volume_ml": 1202.464, "mass_g": 203.682, "emphysema_index_percent": 0.998, "laa950_percent": 0.998, "laa910_percent": 1.518, "perc15_hu": -873, "mean_hu": -830.613, "upper_minus_lower_percent": 0.517, "fractal_d_2d": null, "fractal_r2_2d": null, "clusters_2d": null, "fractal_d_3d": 0.48, "fractal_r2_3d": 0.761, "clusters_3d": 18, "largest_cluster_ml": 3.568, "adaptive_percent": 0.993, "below_adaptive_percent": 1.017, "adaptive_exceeds_normal": false, "as_scanned": {"laa950_percent": 0.998, "laa910_percent": 1.518, "perc15_hu": -873, "mean_hu": -830.613}}, "right_upper_third": {"volume_ml": 416.624, "mass_g": 70.845, "emphysema_index_percent": 1.507, "laa950_percent": 1.507, "laa910_percent": 2.014, "perc15_hu": -872, "mean_hu": -829.956, "fractal_d_2d": null, "fractal_r2_2d": null, "clusters_2d": null, "fractal_d_3d": 0.335, "fractal_r2_3d": 0.851, "clusters_3d": 8, "largest_cluster_ml": 3.168, "adaptive_percent": 1.522, "below_adaptive_percent": 1.545, "adaptive_exceeds_normal": false, "as_scanned": {"laa950_percent": 1.507, "laa910_percent": 2.014, "perc15_hu": -872, "mean_hu": -829.956}}, "right_middle_third": {"volume_ml": 416.624, "mass_g": 67.412, "emphysema_index_percent": 1.776, "laa950_percent": 1.776, "laa910_percent": 2.467, "perc15_hu": -874, "mean_hu": -838.195, "fractal_d_2d": null, "fractal_r2_2d": null, "clusters_2d": null, "fractal_d_3d": 0.524, "fractal_r2_3d": 0.917, "clusters_3d": 12, "largest_cluster_ml": 3.344, "adaptive_percent": 1.769, "below_adaptive_percent": 1.8, "adaptive_exceeds_normal": false, "as_scanned": {"laa950_percent": 1.776, "laa910_percent": 2.467, "perc15_hu": -874, "mean_hu": -838.195}}, "right_lower_third": {"volume_ml": 416.624, "mass_g": 71.733, "emphysema_index_percent": 0.0, "laa950_percent": 0.0, "laa910_percent": 0.362, "perc15_hu": -873, "mean_hu": -827.824, "fractal_d_2d": null, "fractal_r2_2d": null, "clusters_2d": null, "fractal_d_3d": null, "fractal_r2_3d": null, "clusters_3d": null, "largest_cluster_ml": 0.0, "adaptive_percent": 0.0, "below_adaptive_percent": 0.0, "adaptive_exceeds_normal": false, "as_scanned": {"laa950_percent": 0.0, "laa910_percent": 0.362, "perc15_hu": -873, "mean_hu": -827.824}}, "left_upper_third": {"volume_ml": 400.821, "mass_g": 69.537, "emphysema_index_percent": 0.838, "laa950_percent": 0.838, "laa910_percent": 1.233, "perc15_hu": -871, "mean_hu": -826.514, "fractal_d_2d": null, "fractal_r2_2d": null, "clusters_2d": null, "fractal_d_3d": 0.395, "fractal_r2_3d": 0.838, "clusters_3d": 8, "largest_cluster_ml": 1.712, "adaptive_percent": 0.834, "below_adaptive_percent": 0.866, "adaptive_exceeds_normal": false, "as_scanned": {"laa950_percent": 0.838, "laa910_percent": 1.233, "perc15_hu": -871, "mean_hu": -826.514}}, "left_middle_third": {"volume_ml": 400.821, "mass_g": 65.221, "emphysema_index_percent": 1.835, "laa950_percent": 1.835, "laa910_percent": 2.528, "perc15_hu": -874, "mean_hu": -837.282, "fractal_d_2d": null, "fractal_r2_2d": null, "clusters_2d": null, "fractal_d_3d": 0.433, "fractal_r2_3d": 0.854, "clusters_3d": 9, "largest_cluster_ml": 3.568, "adaptive_percent": 1.816, "below_adaptive_percent": 1.855, "adaptive_exceeds_normal": false, "as_scanned": {"laa950_percent": 1.835, "laa910_percent": 2.528, "perc15_hu": -874, "mean_hu": -837.282}}, "left_lower_third": {"volume_ml": 400.821, "mass_g": 68.924, "emphysema_index_percent": 0.321, "laa950_percent": 0.321, "laa910_percent": 0.794, "perc15_hu": -874, "mean_hu": -828.043, "fractal_d_2d": null, "fractal_r2_2d": null, "clusters_2d": null, "fractal_d_3d": null, "fractal_r2_3d": null, "clusters_3d": null, "largest_cluster_ml": 0.336, "adaptive_percent": 0.328, "below_adaptive_percent": 0.329, "adaptive_exceeds_normal": false, "as_scanned": {"laa950_percent": 0.321, "laa910_percent": 0.794, "perc15_hu": -874, "mean_hu": -828.043}}}, "emphysema": {"volume_ml": 25.68}, "adaptive": {"threshold_hu": -946.054, "error_percent": 0.304, "air_missed_percent": 0.324, "tissue_flagged_percent": 0.301, "air_missed_at_950_percent": 0.57, "tissue_flagged_at_950_percent": 0.277, "air_weight_percent": 0.783, "air_fit_distance": 0.024, "lung_fit_distance": 0.038}, "diaphragm": {"ldhr": 5.025, "der_coronal": 2.216, "der_sagittal": 2.987, "der_mean": 2.602, "dome_height_mm": 37.009, "lung_height_mm": 185.971, "right": {"ldhr": 5.023, "der_coronal": 2.215, "der_sagittal": 2.989, "der_mean": 2.602, "dome_height_mm": 37.016, "lung_height_mm": 185.915}, "left": {"ldhr": 5.028, "der_coronal": 2.216, "der_sagittal": 2.986, "der_mean": 2.601, "dome_height_mm": 37.002, "lung_height_mm": 186.028}}, "airways": {"volume_ml": 24.032}, "noise": {"measured_hu": 1.401, "remaining_hu": 1.401, "overshoot_hu": 0.0, "fine_gain": 1.0, "middle_gain": 1.0, "broad_gain": 1.0}, "calibration": {"air_hu": -1000.0, "blood_hu": 46.0}}',1);
CREATE TABLE series (
	uid TEXT NOT NULL, 
	study_uid TEXT NOT NULL, 
	patient_id TEXT NOT NULL, 
	issuer TEXT NOT NULL, 
	patient_name TEXT NOT NULL, 
	accession_number TEXT NOT NULL, 
	study_date TEXT NOT NULL, 
	description TEXT NOT NULL, 
	rank INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	first_image_at DOUBLE NOT NULL, 
	last_image_at DOUBLE NOT NULL, 
	changed_at DOUBLE NOT NULL, 
	due_at DOUBLE, 
	tries INTEGER NOT NULL, 
	draft JSON, 
	has_images BOOLEAN NOT NULL, 
	job TEXT, 
	enqueued BOOLEAN NOT NULL, 
	CONSTRAINT pk_series PRIMARY KEY (uid)
);
INSERT INTO "series" VALUES('2.25.229512585029968718621454528027692588125','2.25.162037597278814208624650404645039837530','PHANTOM','','Phantom^Chest','','20260101','Generated chest',4,'refused','The lungs are cut off: the scan ends in the right lung on the way to its apex, through 87% of its widest section. Send a series that covers apex to base.',1.79917534128163862225e+09,1.79917534142809271806e+09,1.79917534444790434833e+09,NULL,0,NULL,1,NULL,1);
INSERT INTO "series" VALUES('2.25.215706507987675962930430795183484724979','2.25.23489459147520513253141828413008081243','PHANTOM','','Phantom^Chest','','20260101','Generated chest',4,'delivered','',1.79917534464759349818e+09,1.79917534493039941783e+09,1.79917534580120658878e+09,NULL,0,NULL,1,NULL,1);
INSERT INTO "series" VALUES('2.25.130880756658929876990997962919413616498','2.25.169499033269792931109795799828651862745','PHANTOM','','Phantom^Chest','','20260101','Generated chest',4,'sending','PACS: it does not answer; trying again.',1.79917534643463730812e+09,1.79917534672246861452e+09,1.79917534756725406644e+09,NULL,0,NULL,1,NULL,1);
INSERT INTO "series" VALUES('2.25.146728572243532426730718712470708955566','2.25.314773463275659895436545128618940359990','PHANTOM','','Phantom^Chest','','20260101','Generated chest',4,'waiting','',1.79917534777231764788e+09,1.79917534806948208807e+09,1.79917534806948208807e+09,1.79917534826948213571e+09,0,NULL,1,NULL,0);
CREATE TABLE transfers (
	id INTEGER NOT NULL, 
	series_uid TEXT NOT NULL, 
	executor TEXT NOT NULL, 
	destinations TEXT NOT NULL, 
	last_image_at DOUBLE NOT NULL, 
	open BOOLEAN NOT NULL, 
	CONSTRAINT pk_transfers PRIMARY KEY (id), 
	CONSTRAINT fk_transfers_series_uid FOREIGN KEY(series_uid) REFERENCES series (uid)
);
INSERT INTO "transfers" VALUES(1,'2.25.229512585029968718621454528027692588125','local','PACS',1.79917534128163862225e+09,0);
INSERT INTO "transfers" VALUES(2,'2.25.215706507987675962930430795183484724979','local','PACS',1.79917534464759349818e+09,0);
INSERT INTO "transfers" VALUES(3,'2.25.130880756658929876990997962919413616498','local','PACS',1.79917534643463730812e+09,0);
INSERT INTO "transfers" VALUES(4,'2.25.146728572243532426730718712470708955566','local','PACS',1.79917534777231764788e+09,0);
CREATE INDEX ix_audit_series_uid ON audit (series_uid);
CREATE INDEX ix_series_accession_number ON series (accession_number);
CREATE INDEX ix_series_due_at ON series (due_at);
CREATE INDEX ix_series_first_image_at ON series (first_image_at);
CREATE INDEX ix_series_has_images_series_changed_at ON series (has_images, changed_at);
CREATE INDEX ix_series_job ON series (job);
CREATE INDEX ix_series_patient_id ON series (patient_id);
CREATE INDEX ix_series_state_series_changed_at ON series (state, changed_at);
CREATE INDEX ix_series_study_date ON series (study_date);
CREATE INDEX ix_series_study_uid ON series (study_uid);
CREATE INDEX ix_revisions_has_files_revisions_written_at ON revisions (has_files, written_at);
CREATE INDEX ix_revisions_series_uid ON revisions (series_uid);
CREATE INDEX ix_transfers_open ON transfers (open);
CREATE INDEX ix_transfers_series_uid ON transfers (series_uid);
CREATE INDEX ix_deliveries_job ON deliveries (job);
COMMIT;

format_version: 1
family: detr
classes:
- N/A
- person
- bicycle
- car
- motorcycle
- airplane
- bus
- train
- truck
- boat
- traffic light
- fire hydrant
- street sign
- stop sign
- parking meter
- bench
- bird
- cat
- dog
- horse
- sheep
- cow
- elephant
- bear
- zebra
- giraffe
- hat
- backpack
- umbrella
- shoe
- eye glasses
- handbag
- tie
- suitcase
- frisbee
- skis
- snowboard
- sports ball
- kite
- baseball bat
- baseball glove
- skateboard
- surfboard
- tennis racket
- bottle
- plate
- wine glass
- cup
- fork
- knife
- spoon
- bowl
- banana
- apple
- sandwich
- orange
- broccoli
- carrot
- hot dog
- pizza
- donut
- cake
- chair
- couch
- potted plant
- bed
- mirror
- dining table
- window
- desk
- toilet
- door
- tv
- laptop
- mouse
- remote
- keyboard
- cell phone
- microwave
- oven
- toaster
- sink
- refrigerator
- blender
- book
- clock
- vase
- scissors
- teddy bear
- hair drier
- toothbrush
processing:
  score_floor: 0.01
  nms_iou: 0.5
  input_pixels: 480000
pretrained:
  hub_name: facebook/detr-resnet-50
  revision: 1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b
  sha256: 830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81
fit:
  calibration: generic
  network: 856ad3aad61489c9c5cd1643338d2ad5bb404e27b0edf821631c2b2104bedb00
  feature_versions:
    metadetect: 1
    gradients: 1
  on_fold_networks: false
  meta:
    features:
    - x1
    - y1
    - x2
    - y2
    - score
    - area
    - perimeter
    - area_per_perimeter
    - candidates
    - x1_min
    - x1_max
    - x1_mean
    - x1_std
    - y1_min
    - y1_max
    - y1_mean
    - y1_std
    - x2_min
    - x2_max
    - x2_mean
    - x2_std
    - y2_min
    - y2_max
    - y2_mean
    - y2_std
    - score_min
    - score_max
    - score_mean
    - score_std
    - area_min
    - area_max
    - area_mean
    - area_std
    - perimeter_min
    - perimeter_max
    - perimeter_mean
    - perimeter_std
    - area_per_perimeter_min
    - area_per_perimeter_max
    - area_per_perimeter_mean
    - area_per_perimeter_std
    - iou_runner_up
    - iou_min
    - iou_max
    - iou_mean
    - iou_std
    - probability_0_N/A
    - probability_1_person
    - probability_2_bicycle
    - probability_3_car
    - probability_4_motorcycle
    - probability_5_airplane
    - probability_6_bus
    - probability_7_train
    - probability_8_truck
    - probability_9_boat
    - probability_10_traffic light
    - probability_11_fire hydrant
    - probability_12_street sign
    - probability_13_stop sign
    - probability_14_parking meter
    - probability_15_bench
    - probability_16_bird
    - probability_17_cat
    - probability_18_dog
    - probability_19_horse
    - probability_20_sheep
    - probability_21_cow
    - probability_22_elephant
    - probability_23_bear
    - probability_24_zebra
    - probability_25_giraffe
    - probability_26_hat
    - probability_27_backpack
    - probability_28_umbrella
    - probability_29_shoe
    - probability_30_eye glasses
    - probability_31_handbag
    - probability_32_tie
    - probability_33_suitcase
    - probability_34_frisbee
    - probability_35_skis
    - probability_36_snowboard
    - probability_37_sports ball
    - probability_38_kite
    - probability_39_baseball bat
    - probability_40_baseball glove
    - probability_41_skateboard
    - probability_42_surfboard
    - probability_43_tennis racket
    - probability_44_bottle
    - probability_45_plate
    - probability_46_wine glass
    - probability_47_cup
    - probability_48_fork
    - probability_49_knife
    - probability_50_spoon
    - probability_51_bowl
    - probability_52_banana
    - probability_53_apple
    - probability_54_sandwich
    - probability_55_orange
    - probability_56_broccoli
    - probability_57_carrot
    - probability_58_hot dog
    - probability_59_pizza
    - probability_60_donut
    - probability_61_cake
    - probability_62_chair
    - probability_63_couch
    - probability_64_potted plant
    - probability_65_bed
    - probability_66_mirror
    - probability_67_dining table
    - probability_68_window
    - probability_69_desk
    - probability_70_toilet
    - probability_71_door
    - probability_72_tv
    - probability_73_laptop
    - probability_74_mouse
    - probability_75_remote
    - probability_76_keyboard
    - probability_77_cell phone
    - probability_78_microwave
    - probability_79_oven
    - probability_80_toaster
    - probability_81_sink
    - probability_82_refrigerator
    - probability_83_blender
    - probability_84_book
    - probability_85_clock
    - probability_86_vase
    - probability_87_scissors
    - probability_88_teddy bear
    - probability_89_hair drier
    - probability_90_toothbrush
    - probability_91_no object
    - gradient_class_min
    - gradient_class_max
    - gradient_class_mean
    - gradient_class_std
    - gradient_class_l1
    - gradient_class_l2
    - gradient_l1_min
    - gradient_l1_max
    - gradient_l1_mean
    - gradient_l1_std
    - gradient_l1_l1
    - gradient_l1_l2
    - gradient_giou_min
    - gradient_giou_max
    - gradient_giou_mean
    - gradient_giou_std
    - gradient_giou_l1
    - gradient_giou_l2
    classifier:
      baseline:
        slope: 0.77192
        intercept: -2.01193
        offsets:
          airplane: -0.0215
          apple: 1.42294
          backpack: -0.85061
          banana: -0.50635
          baseball bat: 0.45806
          baseball glove: 0.11768
          bear: 0.00976
          bed: 0.08615
          bench: -0.69341
          bicycle: -0.60561
          bird: -0.7848
          boat: -0.67906
          book: 0.16411
          bottle: -0.07238
          bowl: 0.0279
          broccoli: -0.389
          bus: -0.44674
          cake: -0.31462
          car: -0.3023
          cat: 0.98458
          cell phone: -0.64445
          chair: 0.17077
          clock: 0.50959
          couch: -0.69101
          cow: -0.97663
          cup: -0.24049
          dining table: 0.52296
          dog: -0.2118
          donut: -1.20572
          elephant: 0.34667
          fire hydrant: 0.29968
          fork: 1.36141
          frisbee: 0.01311
          giraffe: 0.29155
          hair drier: 0.72001
          handbag: -0.78691
          horse: 0.06646
          keyboard: 0.17617
          knife: 0.00478
          laptop: 0.10933
          microwave: -0.89502
          motorcycle: 0.88769
          mouse: -0.45138
          orange: 0.10636
          oven: 0.478
          parking meter: -0.0004
          person: -0.25802
          pizza: -0.46327
          potted plant: -0.02053
          refrigerator: 0.37276
          remote: 0.027
          sandwich: 0.3885
          scissors: 0.04572
          sheep: 1.70255
          sink: 0.62576
          skateboard: 0.06297
          skis: 0.07072
          snowboard: 1.12104
          spoon: -0.0747
          sports ball: 0.52163
          stop sign: 0.01815
          suitcase: 0.30666
          teddy bear: -0.04433
          tennis racket: 1.4285
          tie: -1.16584
          toaster: 1.0801
          toilet: 0.01774
          toothbrush: -0.60281
          traffic light: -0.80683
          train: -0.50679
          truck: -2.01368
          tv: 0.22824
          umbrella: 0.1794
          vase: -0.61418
          wine glass: 0.02876
          zebra: 0.30475
      trees:
        name: classifier.ubj
        sha256: f7d96acb0cd9f6c234f0cc62cc421e100e48b2547d5f2b85834126dfdfe63418
    regressor:
      baseline:
        slope: 0.41509
        intercept: -1.31017
        offsets:
          airplane: 0.63951
          apple: 0.61082
          backpack: -1.08512
          banana: -0.46399
          baseball bat: -0.09201
          baseball glove: -0.03502
          bear: 0.03383
          bed: 0.04331
          bench: -0.47256
          bicycle: -0.08215
          bird: -0.51634
          boat: -0.01974
          book: 0.02982
          bottle: -0.37065
          bowl: -0.23453
          broccoli: 0.03112
          bus: -0.09591
          cake: -0.42159
          car: 0.00827
          cat: 0.85172
          cell phone: -0.80965
          chair: 0.19769
          clock: -0.06426
          couch: -0.51627
          cow: -1.25577
          cup: -0.57715
          dining table: 0.35475
          dog: 0.00692
          donut: -1.60586
          elephant: 1.00729
          fire hydrant: 0.14274
          fork: 0.61695
          frisbee: 0.0156
          giraffe: 0.4128
          hair drier: 0.65851
          handbag: -0.76305
          horse: -0.04339
          keyboard: 0.25151
          knife: -0.11108
          laptop: 0.04899
          microwave: -0.46299
          motorcycle: 0.80546
          mouse: -0.73402
          orange: 0.23415
          oven: 0.1815
          parking meter: 0.06123
          person: -0.42514
          pizza: -0.18247
          potted plant: 0.11299
          refrigerator: 0.62529
          remote: 0.21449
          sandwich: 0.13494
          scissors: 0.07817
          sheep: 0.96519
          sink: 0.62042
          skateboard: -0.02203
          skis: 0.94251
          snowboard: 1.41983
          spoon: -0.53674
          sports ball: 0.23885
          stop sign: 0.05434
          suitcase: 0.59498
          teddy bear: -0.0746
          tennis racket: 0.68244
          tie: -0.40274
          toaster: 0.37775
          toilet: -0.05593
          toothbrush: -0.26136
          traffic light: -0.22719
          train: -0.19852
          truck: -2.21348
          tv: 0.1865
          umbrella: 0.58213
          vase: -0.54385
          wine glass: -0.18265
          zebra: 0.45972
      trees:
        name: regressor.ubj
        sha256: 9d1f628adfacbd926bbdcb16219d120893df8970d7875dccea5860585eac84b7
    blend:
      classifier: 0.60245
      regressor: 0.63219
      intercept: 0.16965
  fitted_on:
    data_sets:
    - coco_val2017
    - kitti_object
    frames:
    - ffe0f0cec3b2e27a
    - d5b79e7fa716f85c
    - 99479f61ef2931ea
    - 83bf9d868bb6de24
    - a7387846c67b6900
    - bad16bff668a52e7
    - fe6cdcb9053cb162
    - 3e9ffc06c76b3b85
    - 14ce4ee59869b146
    - f75a5898681ea62e
    - 27fdc374629bb5fc
    - 33e728e922af408a
    - ee2064827182164b
    - 1edeecdf29069ce3
    - 2aedd846bfe767e8
    - 5dc30fc8cef779e2
    - 2b9444ef969f3b95
    - 298290da37182362
    - 6f51ea5ea5be7df9
    - c6cfc7e454a432c3
    - 525a4c70b1b323f8
    - b6ceb52f4df09d31
    - 5a6b48050afa98ed
    - aa3c48a0adbec408
    - deb91b4988babf28
    - e2e2b301b618eea6
    - 9342497f96050e68
    - f06e5539ac4ea05d
    - 2af75bb532148dca
    - e994ae206640b01c
    - 7fede90a53bf0dbf
    - 3d3bf4b1c4d7ef33
    - badb2570222f6900
    - dc4e568c1617d23f
    - 89dabb8b6940b9c0
    - 5018ca72abedb01b
    - bf4b43dbc437cdfe
    - cb45c60d48a145e5
    - 1a1f2ae67509d3e9
    - 19878c6e51fa8bcf
    - cac12003fbac894b
    - 7ad4e20484b99652
    - dbd1f174227e2298
    - 20a7e7f2310e42c3
    - c57ab832bf70043e
    - 2c8d100ab71de8b3
    - 9c62105390761ac4
    - e9e17bf0364c044c
    - 5957b55666219c91
    - bdb827513fc99128
    - 971c9a2ae1dedd85
    - bda77cd5d1369d0d
    - d181d6cf8249031c
    - 09b8085dfe9fd2ea
    - 1cf48bddb1bcab80
    - d756e1d84259e095
    - 02df0f1cd1c0997a
    - 781909e63cac8814
    - b291408094516697
    - e0c8cac89ad9cf5f
    - 3cfea124dbcca946
    - 8688f9b42ebc4843
    - 1400efb8808a3d5b
    - 4a175dded2929c5a
    - c36003fc88ffeba4
    - f95ec5582f5310a2
    - 3f9b03989d2abed1
    - fa4a703a4b75abb7
    - 349e8a6b5af5f745
    - 1254508368e11e09
    - 0d4127a6ed2cb321
    - 87908252c0c03d2a
    - 8695e43af989afc4
    - b4d43721cbdd42e8
    - dfe178b6e9a2bf5d
    - 4bb0d5850695a099
    - f07d8b177d8f2b0a
    - 875de71a2c80883b
    - 075b357e2d31b1bc
    - 56c9f4137b95e06e
    - 574c21ac9a17d685
    - a793439d7b18f3d7
    - 18d7b9ea545f1561
    - 09e1d25c75f7879b
    - c15957d6f41d5a02
    - 6c775b14fadf4e5c
    - 11632ed3fb470d62
    - 09bfb958119e6883
    - 3e1fd76af6b82f92
    - 0518c35b7359ef5f
    - 6774fb650081bd03
    - 0b7f35a9bfd6b2cc
    - f036ac1ee1ad086e
    - c37fc38e4bcf3673
    - b0580bb47eee4718
    - 490b505d79c8fe73
    - 9e8d0db88fca8eac
    - 05f27bd1f910d754
    - e2867af244564b4d
    - 5ab2ab206221f51d
    - a736cbd407d12492
    - 431bf6f6a8153c8d
    - 90536452d9eab598
    - 3ac1735a37375f41
    - 36f56bd366552bab
    - a58776b09d34fb1c
    - 409a0b4438f67db0
    - dc5264fca03aa6eb
    - e41efcb6de850c22
    - d539581c8f79189c
    - 2757d460f5dc41df
    - 8d6aa4c15bbd4a3d
    - 304490ba22702c33
    - 31430f4f31af2e65
    - 81036e92551528f0
    - 3d4490937783d48c
    - 5f616a0e71f3bc8a
    - 69d32a91d82468a3
    - 33cbe32cfb91e754
    - 417fd1dedc3ab0c0
    - 99d451a808c601cb
    - 8194b9a1efda00e1
    - 116519cb93250486
    - 05f972ea5cf50175
    - 3ca9141e7db50a7a
    - c8f0461c3ac4e438
    - bc1d4d67f492a600
    - 8df38feae6e1b360
    - e1579cacf4d87bf6
    - b5452c141e8d3ff6
    - 391a43674d62a63e
    - 6af4dea714b4cc12
    - c507abfbfad954f0
    - 6a965de190ea7446
    - cd1d1e2ff8cfdcfc
    - 920ec4d0bc9a91b8
    - be80169c5cd85195
    - a606878c81918e9a
    - c23ad910f82e1474
    - 6718c78518625dfa
    - 88fafef3494be761
    - 1d5b2d15dc387dd0
    - 4e4775dfc9d9dd1e
    - d191bf40514a1de4
    - 4ca969189b1ce270
    - bf7058fc7ef87d93
    - faa2293affa63957
    - 493a9966c053d7f9
    - 6454317cd6ecf8f5
    - 19569c4ea892be72
    - 56eed5fe94d3784b
    - 2010e0a9749b4160
    - 93110e251acd73e2
    - a86829067e528b6f
    - 174f2b16c13df164
    - b410a823275635e5
    - 3e274f5be7fa4421
    - 74aa21cb9c601208
    - 170ba29381befa7a
    - 7dce7b760d88f31c
    - 4f290aa60a2a4e93
    - ab87a21ab8bef0de
    - 629b898d464c79d9
    - 5c57f08b7e795f43
    - 9a5c5b6948e8a624
    - 32b1fe6f02036b5f
    - d436e8fb39c2b480
    - 81fb4c78a663bab2
    - e4f9af17466def79
    - 62178782d67db3a6
    - a630fa56cb82131f
    - 4f0dc0c25e64c801
    - f2a93fc03252ad73
    - d5e85f0a348f8876
    - 22292c8149ba516b
    - 2241320fbf9a71c7
    - 2b623ad68775b6e7
    - 35e1a85205448541
    - 1aa7d484a3c01fc6
    - dfa8dee745983ca5
    - 5f729225d4621ee6
    - 8b72ae58e8dc540c
    - a5993992d45f76f4
    - 4308527e313e8020
    - 6b3900628eed6236
    - fd2028a4c39fd28e
    - fc733e63e9085d18
    - f3cb8e4b768ddb91
    - 257f36a17d2c1ab5
    - 09c0c683ac781a6e
    - 1de5ff405d6eb45a
    - 30ce338828cc5cf0
    - 83402a08bf7a1dc3
    - 338160854ce4e61a
    - e1010f119585c3cf
    - 05f71533983767ab
    - 49cee25b684aba2f
    - ff931c65d0871134
    - c952624d6aea25aa
    - 0a19edf42acc614a
    - 3658a7f9cf56d602
    - 8b9051187715c39a
    - 15822a66afb02d3f
    - af186552416c4d35
    - 9e772c32d1fc4ce7
    - 1fb4261eba1bb2cb
    - 0128db53b51aed1a
    - 40686e53e0e65e10
    - f4d736672499ef64
    - 1f17dfe5cd3b5556
    - a33119135f5a2638
    - 883c56719d3b913d
    - fa1fb4c60f63b351
    - 2e9ef0b336c19978
    - 4919d0e04f2bc980
    - 0e90cea914339910
    - e902b54be327dd72
    - 857f395bd67001f7
    - 543666e26755084d
    - 565049744b20349a
    - 45913e3e4ce9f620
    - 09e4e2339df157fc
    - f3af6e4371efdb03
    - beedd969443e3ffc
    - 02cd70ba55b58f56
    - a13363f1ed0d669e
    - 9388b15879c98165
    - 229d36c92f20d807
    - 8e4bbe624827fde4
    - 9b2c89a45cc90e3f
    - dfc3749a19e170b1
    - 69972f9bc950c0b1
    - 0438d44064346ceb
    - cb83bce4a02d1214
    - e61508a7901fa3fe
    - 04b47c52876868b4
    - db7891789482b8d0
    - cc07b38e25e52c79
    - 17cc896e89a24e4f
    - 44b2284063749723
    - c51e7a960013272c
    - 00c7b5ba69ff2ab3
    - 2ffa2b788880a0fd
    - 11a9227162bf620e
    - 5d35c34f75818582
    - 21972fdb8ba773c4
    - d3ecea7dce08d69e
    - 2535d1f9d0aef428
    - 8e4fb60dad599067
    - e1eec7a3e3c5f963
    - 59249c624cab9469
    - a33f4ba13b074da3
    - 78198bed47d1c42f
    - 424393dafc6eb2ef
    - 8bab5a10382e82c9
    - 5fee1785cb2709f7
    - 4befd6a0ca64e6c1
trained_on:
  data_sets: []
  frames: []
fold_networks: []
